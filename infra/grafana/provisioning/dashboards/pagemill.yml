apiVersion: 1
providers:
  - name: pagemill
    type: file
    options:
      path: /etc/grafana/dashboards
