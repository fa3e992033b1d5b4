# A development chain, a judge with its database, and one owner's gateway. See docs/containers.md.
name: dawn-judge

x-confined: &confined
  image: dawn-judge
  pull_policy: never
  user: "10001"
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  tmpfs: ["/tmp:size=256m,mode=1777"]
  pids_limit: 1024
  init: true
  restart: unless-stopped

services:
  chain:
    <<: *confined
    command: chain up --host 0.0.0.0
    volumes: ["chain:/state"]
    networks: [board]
    mem_limit: 1g

  database:
    <<: *confined
    image: dawn-judge-database
    build: {context: ., target: database, args: {BASE: "${BASE_IMAGE:-debian:bookworm-slim}"}}
    environment:
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a password of letters and digits}
    volumes: ["database:/state"]
    networks: [records]
    mem_limit: 1g
    stop_signal: SIGINT  # PostgreSQL would wait for its clients after SIGTERM

  judge:
    <<: *confined
    build: {context: ., target: dawn, args: {BASE: "${BASE_IMAGE:-debian:bookworm-slim}"}}
    entrypoint: [sh, -ec]
    command:
      - |
        until dawn chain deploy --rpc http://chain:8545 --confirmations 1 --development; do sleep 1; done
        exec dawn judge up --host 0.0.0.0 --url http://judge:8600 ${JUDGE_OPTIONS:-}
    environment:
      DAWN_JUDGE_DATABASE: postgresql://dawn:${POSTGRES_PASSWORD}@database/postgres
    volumes: ["judge:/state"]
    networks: [outside, board, records, suspects]
    ports: ["127.0.0.1:8600:8600"]
    cpus: 2
    mem_limit: 10g
    depends_on: [chain, database]

  # The owner's side. It shares neither a volume nor a database with the judge.
  gateway:
    <<: *confined
    command: gateway up --host 0.0.0.0
    volumes: ["gateway:/state", "./inbox:/inbox:ro"]
    networks: [outside, board]
    ports: ["127.0.0.1:8700:8700"]
    mem_limit: 4g

  # For a trial alone: it serves a copy, as a thief would.
  suspect:
    <<: *confined
    profiles: [trial]
    command: serve /inbox/copy.onnx --name model --host 0.0.0.0 --port 8800
    volumes: ["suspect:/state", "./inbox:/inbox:ro"]
    networks: [suspects]
    mem_limit: 2g

networks:
  outside:
  board: {internal: true}
  records: {internal: true}
  suspects: {internal: true, ipam: {config: [{subnet: 10.86.0.0/24}]}}

volumes:
  chain:
  database:
  judge:
  gateway:
  suspect:
