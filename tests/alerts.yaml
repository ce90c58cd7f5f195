# For `promtool test rules`: a healthy Trellis fires nothing, and each fault fires its alert.
rule_files: [../charts/trellis/files/alerts.yaml]
evaluation_interval: 1m

tests:
  - name: healthy, with one change of leader and one short fight
    interval: 1m
    input_series:
      - {series: 'trellis_leader{pod="a"}', values: 1x100 0x400}
      - {series: 'trellis_leader{pod="b"}', values: 0x102 1x398}
      - {series: 'trellis_admission_reviews_total{kind="Shoot",outcome="refused"}', values: 0+10x500}
      - {series: 'trellis_watch_staleness_seconds{watch="namespaces"}', values: 60x500}
      - {series: 'trellis_certificate_expiry_timestamp_seconds{certificate="serving"}', values: 201600+60x500}
      - {series: trellis_fights_total, values: 0x100 1x400}
      - {series: trellis_parents_lagging, values: 0x100 500x10 0x390}
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertstate="firing"}[8h])
        eval_time: 8h
        exp_samples: []

  - name: no replica
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples: [{labels: '{alertname="TrellisDown"}', value: 1}]

  - name: every other fault
    interval: 1m
    input_series:
      - {series: trellis_leader, values: 0x500}
      - series: apiserver_admission_webhook_rejection_count{name="parents.trellis.garden",error_type="calling_webhook_error"}
        values: 0+1x500
      - {series: 'trellis_admission_reviews_total{kind="Shoot",outcome="failed"}', values: 0+1x500}
      - {series: 'trellis_admission_reviews_total{kind="Shoot",outcome="allowed"}', values: 0+9x500}
      - {series: 'trellis_admission_duration_seconds_bucket{le="2.5"}', values: 0+9x500}
      - {series: 'trellis_admission_duration_seconds_bucket{le="5.0"}', values: 0+10x500}
      - {series: 'trellis_admission_duration_seconds_bucket{le="+Inf"}', values: 0+10x500}
      - {series: 'trellis_watch_staleness_seconds{watch="namespaces"}', values: 0+60x500}
      - {series: 'trellis_certificate_expiry_timestamp_seconds{certificate="serving"}', values: 90000x500}
      - {series: trellis_certificate_errors_total, values: 0+1x500}
      - {series: trellis_parents_failing, values: 1x500}
      - {series: trellis_parents_lagging, values: 1x500}
      - {series: trellis_fights_total, values: 0+1x500}
      - {series: trellis_orphaned_companions, values: 1x500}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 8h
        exp_samples:
          - {labels: '{alertname="TrellisUnreachable"}', value: 1}
          - {labels: '{alertname="TrellisAdmissionFailing"}', value: 1}
          - {labels: '{alertname="TrellisAdmissionSlow"}', value: 1}
          - {labels: '{alertname="TrellisNoLeader"}', value: 1}
          - {labels: '{alertname="TrellisWatchStale"}', value: 1}
          - {labels: '{alertname="TrellisCertificateExpiring"}', value: 1}
          - {labels: '{alertname="TrellisCertificateErrors"}', value: 1}
          - {labels: '{alertname="TrellisParentsFailing"}', value: 1}
          - {labels: '{alertname="TrellisRolloutStuck"}', value: 1}
          - {labels: '{alertname="TrellisFight"}', value: 1}
          - {labels: '{alertname="TrellisOrphans"}', value: 1}
