# A Dask cluster for veritok. Set the image to the one that the work pool uses.
apiVersion: v1
kind: Service
metadata:
  name: dask-scheduler
spec:
  selector: {app: veritok-dask, role: scheduler}
  ports:
    - {name: scheduler, port: 8786}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: dask-scheduler
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {app: veritok-dask, role: scheduler}
  template:
    metadata:
      labels: {app: veritok-dask, role: scheduler}
    spec:
      automountServiceAccountToken: false
      # Kubernetes would set DASK_SCHEDULER_PORT and the like, which Dask reads as its own settings.
      enableServiceLinks: false
      containers:
        - name: scheduler
          image: veritok:0.3.0
          args: [dask, scheduler, --no-dashboard]
          readinessProbe:
            tcpSocket: {port: 8786}
          resources:
            requests: {cpu: 500m, memory: 1Gi}
            limits: {memory: 1Gi}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: dask-worker
spec:
  replicas: 4
  selector:
    matchLabels: {app: veritok-dask, role: worker}
  template:
    metadata:
      labels: {app: veritok-dask, role: worker}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext: {runAsNonRoot: true, fsGroup: 1000}
      containers:
        - name: worker
          image: veritok:0.3.0
          # A process a core. They share the pod's memory, most of which only the one that trains will want.
          args: [dask, worker, "tcp://dask-scheduler:8786", --nworkers, "4", --nthreads, "1", --memory-limit, "0", --no-dashboard]
          envFrom:
            - secretRef: {name: veritok}
          resources:
            requests: {cpu: "4", memory: 16Gi}
            limits: {cpu: "4", memory: 16Gi}
          volumeMounts:
            - {name: scratch, mountPath: /scratch}
      volumes:
        - name: scratch
          emptyDir: {sizeLimit: 10Gi}
---
# Whoever can reach Dask can run code with the store's keys, so only the cluster itself and flow runs may.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: veritok-dask
spec:
  podSelector:
    matchLabels: {app: veritok-dask}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchExpressions:
              - {key: app, operator: In, values: [veritok-dask, veritok-driver]}
