# A whole installation on one host: Prefect's server and a worker, an S3 server, and a Dask cluster.
#
#   export S3_SECRET=$(openssl rand -hex 16) VERITOK_RECIPE="$(cat my-recipe.toml)"
#   docker compose -f deploy/compose.yaml up --build
#
# Neither Prefect nor Dask asks for a password, so ports are published on loopback only.
name: veritok

x-environment: &environment
  PREFECT_API_URL: http://prefect:4200/api
  AWS_ACCESS_KEY_ID: veritok
  AWS_SECRET_ACCESS_KEY: ${S3_SECRET:?choose a secret for the S3 server}
  VERITOK_STORE: s3://veritok/store?endpoint=http://s3:8333
  VERITOK_CONTACT: ${VERITOK_CONTACT:-}

x-veritok: &veritok
  image: veritok:0.3.0
  pull_policy: never
  init: true
  restart: unless-stopped
  environment: *environment

services:
  prefect:
    <<: *veritok
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    command: [prefect, server, start, --host, 0.0.0.0, --analytics-off]
    environment:
      PREFECT_SERVER_UI_API_URL: http://127.0.0.1:4200/api
      PREFECT_UI_STATIC_DIRECTORY: /scratch/ui
    ports: ["127.0.0.1:4200:4200"]
    volumes: ["prefect:/home/veritok/.prefect"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as u; u.urlopen('http://127.0.0.1:4200/api/health')"]
      interval: 5s
      start_period: 120s

  # SeaweedFS. Its parts other than S3 ask for no password, so they listen only inside the container.
  s3:
    image: chrislusf/seaweedfs:4.18
    command:
      - server
      - -dir=/data
      - -ip=127.0.0.1
      - -master.peers=none
      - -master.volumePreallocate=false
      - -master.volumeSizeLimitMB=1024
      - -volume.max=10000
      - -s3
      - -s3.ip.bind=0.0.0.0
      - -s3.port.iceberg=0
    restart: unless-stopped
    stop_grace_period: 30s
    environment:
      AWS_ACCESS_KEY_ID: veritok
      AWS_SECRET_ACCESS_KEY: ${S3_SECRET}
    ports: ["127.0.0.1:8333:8333"]
    volumes: ["s3:/data"]
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8333/healthz"]
      interval: 5s
      start_period: 60s

  # Makes the bucket, the work pool and the deployments, and ends. Running it again updates them.
  setup:
    <<: *veritok
    restart: "no"
    command:
      - sh
      - -ec
      - |
        python -c "import s3fs; s3fs.S3FileSystem(endpoint_url='http://s3:8333').makedirs('veritok', exist_ok=True)"
        prefect work-pool create veritok --type process --overwrite
        prefect --no-prompt deploy --all
    environment:
      <<: *environment
      VERITOK_POOL: veritok
      VERITOK_RECIPE: ${VERITOK_RECIPE:-simplewiki}
      VERITOK_DASK: tcp://dask-scheduler:8786
    depends_on:
      prefect: {condition: service_healthy}
      s3: {condition: service_healthy}

  worker:
    <<: *veritok
    command: [prefect, worker, start, --pool, veritok]
    volumes: ["scratch:/scratch"]
    depends_on:
      setup: {condition: service_completed_successfully}

  dask-scheduler:
    <<: *veritok
    command: [dask, scheduler, --no-dashboard]
    environment: {}

  # One thread a process, as steps hold Python's lock. Dask's memory manager has nothing to spill.
  dask-worker:
    <<: *veritok
    command: [dask, worker, "tcp://dask-scheduler:8786", --nthreads, "1", --memory-limit, "0", --no-dashboard]
    deploy:
      replicas: 2
    depends_on: [dask-scheduler]

volumes:
  prefect:
  s3:
  scratch:
