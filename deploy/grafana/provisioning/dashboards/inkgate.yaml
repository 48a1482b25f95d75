apiVersion: 1
providers:
  - name: inkgate
    folder: inkgate
    type: file
    options:
      path: /etc/grafana/dashboards
