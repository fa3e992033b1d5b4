# Two images from Debian 12's own packages: the judge's database, and the one for the chain, the judge and a gateway.
ARG BASE=debian:bookworm-slim

FROM $BASE AS database
RUN mkdir -p /etc/postgresql-common && echo "create_main_cluster = false" > /etc/postgresql-common/createcluster.conf \
    && apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends -o Dpkg::Options::=--force-confold postgresql-15 \
    && rm -rf /var/lib/apt/lists/* /var/cache/apt/archives/*.deb \
    && useradd --uid 10001 dawn \
    && install -d -o dawn -m 700 /state
COPY deploy/database /usr/local/bin/
USER 10001
ENTRYPOINT ["database"]

FROM $BASE AS dawn
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends ca-certificates libseccomp2 python3-venv \
    && rm -rf /var/lib/apt/lists/* /var/cache/apt/archives/*.deb \
    && python3 -m venv /opt/dawn \
    && useradd --uid 10001 --home-dir /state dawn \
    && install -d -o dawn -m 700 /state
ENV PATH=/opt/dawn/bin:$PATH DAWN_HOME=/state PYTHONDONTWRITEBYTECODE=1 \
    REQUESTS_CA_BUNDLE=/etc/ssl/certs/ca-certificates.crt

# The libraries first, so that a change of the source does not install them again.
COPY pyproject.toml constraints.txt /source/
RUN python -c 'import tomllib; print(*tomllib.load(open("/source/pyproject.toml", "rb"))["project"]["dependencies"], sep="\n")' \
    | pip install --no-cache-dir --constraint /source/constraints.txt --requirement /dev/stdin
COPY . /source
RUN pip install --no-cache-dir --no-deps /source \
    && install -m 755 "$(DAWN_CACHE=/source/cache python -c 'from ledger import anvil; print(anvil.binary())')" /usr/local/bin/anvil \
    && rm -rf /source

USER 10001
WORKDIR /state
ENTRYPOINT ["dawn"]
