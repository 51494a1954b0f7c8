# One image for the driver, the Dask workers and Prefect, so that their versions can't differ.
# From the repository's root: docker build -f deploy/Dockerfile -t veritok:0.3.0 .
FROM python:3.11-slim-bookworm AS build
WORKDIR /source
COPY . .
RUN python -m venv /opt/veritok \
    && /opt/veritok/bin/pip install --no-cache-dir --constraint requirements.txt ".[dask]"

FROM python:3.11-slim-bookworm
COPY --from=build /opt/veritok /opt/veritok
RUN useradd --uid 1000 --create-home veritok && install -d -o veritok /scratch /home/veritok/.prefect
ENV PATH=/opt/veritok/bin:$PATH \
    VERITOK_SCRATCH=/scratch \
    TMPDIR=/scratch \
    PREFECT_SERVER_ANALYTICS_ENABLED=false \
    DO_NOT_TRACK=1
USER 1000
WORKDIR /home/veritok
COPY prefect.yaml ./
CMD ["veritok", "--help"]
