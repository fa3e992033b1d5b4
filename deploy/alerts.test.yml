# promtool test rules deploy/alerts.test.yml
rule_files: [alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="dawn-gateway", instance="a"}', values: 1 1 0x20}
      - {series: 'dawn_ready{instance="b"}', values: 1 1 0x20}
      - {series: 'dawn_witness_up{instance="b"}', values: 1 1 0x20}
      - {series: 'dawn_errors_total{instance="b", status="503"}', values: 0+5x20}
      - {series: 'dawn_errors_total{instance="c", status="400"}', values: 0+50x20}
      - {series: 'dawn_predict_seconds_count{instance="b"}', values: 0+100x20}
      - {series: 'dawn_predict_seconds_count{instance="c"}', values: 0+100x20}
      - {series: 'dawn_copying_signal{instance="b", client="thief"}', values: 0 0 0.6x20}
      - {series: 'dawn_copying_signal{instance="b", client="honest"}', values: 0.1x22}
    promql_expr_test:
      - expr: count(ALERTS{alertstate="firing"})
        eval_time: 1m
        exp_samples: []
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="DawnGatewayDown"}', value: 1}
          - {labels: '{alertname="DawnGatewayNotReady"}', value: 1}
          - {labels: '{alertname="DawnErrors"}', value: 1}
          - {labels: '{alertname="DawnWitnessDown"}', value: 1}
          - {labels: '{alertname="DawnCopying"}', value: 1}
