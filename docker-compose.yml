# A chain, PostgreSQL, a judge and one owner's gateway on one host. See docs/operations.md.
name: dawn-judge

x-confined: &confined
  build: .
  image: dawn-judge
  user: "10001"
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  tmpfs: ["/tmp:size=256m"]
  init: true
  restart: unless-stopped

x-health: &health
  interval: 5s
  retries: 24

services:
  chain:
    <<: *confined
    command: chain up --host 0.0.0.0
    volumes: ["chain:/state"]
    mem_limit: 1g
    healthcheck:
      <<: *health
      test: [CMD, python, -c, "import socket; socket.create_connection(('127.0.0.1', 8545)); open('chain.json')"]

  postgres:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: dawn
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a password of letters and digits}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      <<: *health
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, dawn]

  judge:
    <<: *confined
    entrypoint: [sh, -ec]
    command:
      - |
        dawn chain deploy --rpc http://chain:8545 --confirmations 1 --development
        exec dawn judge up --host 0.0.0.0 --url http://judge:8600
    environment:
      DAWN_JUDGE_DATABASE: postgresql://dawn:${POSTGRES_PASSWORD}@postgres/dawn
    volumes: ["judge:/state"]
    ports: ["127.0.0.1:8600:8600"]
    cpus: 2
    mem_limit: 10g
    pids_limit: 256
    depends_on:
      chain: {condition: service_healthy}
      postgres: {condition: service_healthy}
    healthcheck:
      <<: *health
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8600/v1/health')"]

  # Serves the model.onnx in the folder `inbox`, and pins the judge.json beside it.
  gateway:
    <<: *confined
    entrypoint: [sh, -ec]
    command:
      - |
        test -e judge.json || dawn join /inbox/judge.json
        dawn model register /inbox/model.onnx
        exec dawn gateway up --host 0.0.0.0
    environment:
      DAWN_DATABASE: postgresql://dawn:${POSTGRES_PASSWORD}@postgres/dawn
    volumes: ["gateway:/state", "./inbox:/inbox:ro"]
    ports: ["127.0.0.1:8700:8700"]
    mem_limit: 4g
    depends_on:
      judge: {condition: service_healthy}

volumes:
  chain:
  postgres:
  judge:
  gateway:
