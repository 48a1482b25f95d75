# Build the image from deploy/Dockerfile, and push it to your own registry.
image:
  repository: localhost/inkgate
  tag: ""  # The chart's appVersion.
  pullPolicy: IfNotPresent
  pullSecrets: []

# Settings for every pod, by their names in docs/settings.md. Each part below has `settings` of its
# own too, which win, so that each can have its own login. A setting is one of these:
#   threshold: 40                                   a value
#   sasl-password: {secret: NAME, key: KEY}         a value from a Secret
#   tls-ca: {secretFile: NAME, key: KEY}            a file from a Secret
#   model: {configMapFile: NAME, key: KEY}          a file from a ConfigMap, or a folder without `key`
settings:
  broker: kafka:9092
  prefix: inkgate

# Each part also takes `resources`, and `pod`, for nodeSelector, tolerations, affinity and the like.
topics:
  create: true
  settings:
    partitions: 6
  resources: &small
    requests: {cpu: 50m, memory: 256Mi}

workers:
  replicas: 2
  # How long all must have been ready before an upgrade stops the next. It outlasts a rebalance.
  minReadySeconds: 15
  settings: {}
  volume: {size: 10Gi, storageClass: ""}
  resources:
    requests: {cpu: 500m, memory: 1Gi}

gateway:
  replicas: 2
  settings:
    # The Secret may also hold a key's revoked tokens, as in gateway.key.revoked. To replace a key,
    # list both: key: [new.key, gateway.key]
    key: {secretFile: inkgate-key, key: gateway.key}
    audit-log: /dev/stdout
    # With `behind-proxy: true` these two are left out, and the gateway serves plain HTTP.
    https-cert: {secretFile: inkgate-tls, key: tls.crt}
    https-key: {secretFile: inkgate-tls, key: tls.key}
  service: {type: ClusterIP, port: 8480, annotations: {}}
  resources:
    requests: {cpu: 250m, memory: 512Mi}

# Backups on a schedule, and a pod that adds each erasure to their list as it comes.
backups:
  enabled: false
  schedule: "17 3 * * *"
  # After a backup has succeeded, those that are older than this are deleted.
  keepDays: 7
  # Give `recipient`, a public key of age, to encrypt them.
  settings: {}
  # PersistentVolumeClaims of your own, on storage that outlasts the cluster.
  claim: inkgate-backups
  erasuresClaim: inkgate-erasures
  resources: *small

# While `backup` names a file on the backups' volume, a job restores it with the list of erasures,
# and neither workers nor backups run.
restore:
  backup: ""
  # An encrypted backup needs `identity`, as a secretFile.
  settings: {}
  resources: *small

monitoring:
  # These two need the Prometheus Operator, which selects them by `labels`.
  serviceMonitor: false
  alerts: false
  labels: {}
  # A ConfigMap for the sidecar of Grafana's chart.
  dashboards: false
