groups:
  - name: trellis
    rules:
      - alert: TrellisDown
        expr: absent(trellis_leader)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No replica of Trellis can be scraped. Writes to Projects, Shoots and Infrastructures may be failing.
      - alert: TrellisUnreachable
        expr: >-
          sum by (name) (rate(apiserver_admission_webhook_rejection_count{
            name=~".+[.]trellis[.]garden", error_type="calling_webhook_error"}[5m])) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: The API server's calls to {{ $labels.name }} fail.
      - alert: TrellisAdmissionFailing
        expr: >-
          sum by (kind) (rate(trellis_admission_reviews_total{outcome="failed"}[5m]))
          / sum by (kind) (rate(trellis_admission_reviews_total[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Trellis cannot finish over 5% of the reviews of {{ $labels.kind }}.
      - alert: TrellisAdmissionSlow
        expr: histogram_quantile(0.99, sum by (le) (rate(trellis_admission_duration_seconds_bucket[5m]))) > 2.5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The slowest reviews take over a quarter of the webhook's timeout.
      - alert: TrellisNoLeader
        expr: max(trellis_leader) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: No replica holds the Lease. Nothing is confirmed or repaired, and deletions wait.
      - alert: TrellisWatchStale
        expr: max by (watch) (trellis_watch_staleness_seconds) > 600
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The watch on {{ $labels.watch }} has heard nothing for ten minutes.
      - alert: TrellisCertificateExpiring
        expr: min by (certificate) (trellis_certificate_expiry_timestamp_seconds) - time() < 24 * 3600
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: The {{ $labels.certificate }} certificate ends within a day and has not been renewed.
      - alert: TrellisCertificateErrors
        expr: sum(rate(trellis_certificate_errors_total[10m])) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Trellis cannot load, renew or publish a certificate.
      - alert: TrellisParentsFailing
        expr: max(trellis_parents_failing) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The companions of {{ $value }} parents cannot be written.
      - alert: TrellisRolloutStuck
        expr: max(trellis_parents_lagging) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: A backfill or a changed configuration has not reached {{ $value }} parents.
      - alert: TrellisFight
        expr: sum(increase(trellis_fights_total[30m])) > 0
        for: 45m
        labels: {severity: warning}
        annotations:
          summary: Another controller keeps changing a companion.
      - alert: TrellisOrphans
        expr: max(trellis_orphaned_companions) > 0
        for: 6h
        labels: {severity: info}
        annotations:
          summary: "{{ $value }} companions have no parent, and Trellis will not delete them."
