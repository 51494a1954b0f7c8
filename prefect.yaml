# Deployments for a work pool. docs/how-to/run-on-a-schedule.md goes through them step by step.
#
#   export VERITOK_STORE=s3://bucket/veritok VERITOK_RECIPE="$(cat my-recipe.toml)"
#   export VERITOK_POOL=veritok VERITOK_DASK=tcp://dask-scheduler:8786    # or VERITOK_DASK= for none
#   prefect --no-prompt deploy --all
#
# The recipe travels as a parameter and the flows come from the installed package, so workers pull no code.
# They need no concurrency limit: a run that finds the one before it still going cancels itself.
name: veritok
pull: []

definitions:
  pool: &pool
    name: "{{ $VERITOK_POOL }}"
  job: &job
    recipe: "{{ $VERITOK_RECIPE }}"
    store: "{{ $VERITOK_STORE }}"
    dask: "{{ $VERITOK_DASK }}"
    # slurm: 8                            # Slurm jobs, in place of dask, for a worker on a login node
    # credentials: secret/veritok-s3      # by default, the worker's AWS environment
    # key: secret/veritok-signing-key     # by default, nothing is signed

deployments:
  - name: on-demand
    description: Build the recipe now.
    entrypoint: veritok.flows.orchestration.deployed:build
    work_pool: *pool
    parameters: *job

  # Dumps are monthly, but finish on no fixed day, and a look that finds nothing takes seconds.
  - name: daily
    description: Build a new dump if there is one.
    entrypoint: veritok.flows.orchestration.deployed:refresh
    work_pool: *pool
    schedules:
      - cron: "0 6 * * *"
        timezone: UTC
    parameters:
      <<: *job
      max_shrink: 0.05

  - name: weekly
    description: Free all but the last three entries of each ref.
    entrypoint: veritok.flows.orchestration.deployed:gc
    work_pool: *pool
    schedules:
      - cron: "0 3 * * 0"
        timezone: UTC
    parameters:
      store: "{{ $VERITOK_STORE }}"
      keep: 3
      delete: true
      # credentials: secret/veritok-s3
