# Prometheus alert rules for a gateway, scraped as the job dawn-gateway. See docs/operations.md.
groups:
  - name: dawn-gateway
    rules:
      - alert: DawnGatewayDown
        expr: up{job="dawn-gateway"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer."
      - alert: DawnGatewayNotReady
        expr: dawn_ready == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The database of {{ $labels.instance }} is down, locked or full."
      - alert: DawnErrors
        expr: >
          sum without (status) (rate(dawn_errors_total{status=~"5.."}[5m]))
          > 0.01 * rate(dawn_predict_seconds_count[5m])
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} fails more than one request in a hundred."
      - alert: DawnWitnessDown
        expr: dawn_witness_up == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot reach the witness, and makes no new marks."
      - alert: DawnCopying
        expr: max by (client) (dawn_copying_signal) >= 0.3
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "The queries of {{ $labels.client }} look like a copier's."
