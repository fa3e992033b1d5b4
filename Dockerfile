FROM python:3.11-slim-bookworm

RUN apt-get update \
    && apt-get install --yes --no-install-recommends libseccomp2 \
    && rm -rf /var/lib/apt/lists/*

COPY . /source
ENV DAWN_CACHE=/opt/dawn-cache DAWN_HOME=/state PYTHONDONTWRITEBYTECODE=1
RUN pip install --no-cache-dir --constraint /source/constraints.txt /source \
    && install -m 755 "$(python -c 'from ledger import anvil; print(anvil.binary())')" /usr/local/bin/anvil \
    && rm -rf /source /opt/dawn-cache \
    && useradd --uid 10001 --create-home dawn \
    && install -d -o dawn -m 700 /state

USER 10001
WORKDIR /state
ENTRYPOINT ["dawn"]
