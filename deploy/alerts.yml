# Prometheus alert rules for one cluster, scraped as the job "hailring".
# docs/monitoring.md says what to do about each.
groups:
  - name: hailring
    rules:
      - alert: HailringPartitionsLeaderless
        expr: min(hailring_partitions_leaderless and hailring_partitions > 0) > 0
        for: 30s
        labels: {severity: page}
        annotations: {summary: "{{ $value }} partitions have no leader and take no writes"}
      - alert: HailringReplicasDistrusted
        expr: max(hailring_partitions_distrusted) > 0
        labels: {severity: page}
        annotations: {summary: "{{ $value }} partitions have a halted replica, or replicas that differ"}
      - alert: HailringUnderReplicated
        expr: max(hailring_partitions_under_replicated) > 0
        for: 10m
        labels: {severity: page}
        annotations: {summary: "{{ $value }} partitions would stop at one more failure"}
      - alert: HailringRecoveryUnfinished
        expr: max(hailring_replicas_sealed) > 0
        for: 5m
        labels: {severity: page}
        annotations: {summary: "A recovery has sealed partitions, and they take no requests"}
      - alert: HailringNodeDown
        expr: up{job="hailring"} == 0 or hailring_ready == 0
        for: 2m
        labels: {severity: warn}
        annotations: {summary: "{{ $labels.instance }} is down or cannot serve"}
      - alert: HailringAllNodesDown
        expr: absent(hailring_ready == 1)
        for: 30s
        labels: {severity: page}
        annotations: {summary: "No node can serve"}
      - alert: HailringDiskFilling
        expr: hailring_disk_free_bytes / hailring_disk_size_bytes < 0.15
        for: 5m
        labels: {severity: page}
        annotations: {summary: "{{ $labels.instance }} has {{ $value | humanizePercentage }} of its disk left"}
      - alert: HailringTooManyDrivers
        expr: hailring_positions > 3600000
        for: 1m
        labels: {severity: warn}
        annotations: {summary: "{{ $labels.instance }} holds {{ $value | humanize }} positions, and refuses new drivers at 4 million"}
      - alert: HailringClockWrong
        expr: abs(hailring_clock_seconds - timestamp(hailring_clock_seconds)) > 20
        for: 1m
        labels: {severity: page}
        annotations: {summary: "The clock of {{ $labels.instance }} is {{ $value | humanizeDuration }} from Prometheus's"}
      - alert: HailringSlowMatching
        expr: histogram_quantile(0.9, sum by (le) (rate(hailring_time_to_match_seconds_bucket[10m]))) > 60
        for: 10m
        labels: {severity: page}
        annotations: {summary: "One rider in ten waits over {{ $value | humanizeDuration }} for a driver"}
      - alert: HailringManyUnmatched
        expr: >
          sum(increase(hailring_trips_ended_total{status="unmatched"}[15m])) / sum(increase(hailring_trips_ended_total[15m])) > 0.1
          and sum(increase(hailring_trips_ended_total[15m])) > 20
        for: 5m
        labels: {severity: page}
        annotations: {summary: "{{ $value | humanizePercentage }} of trips end with no driver"}
      - alert: HailringTripsOverdue
        expr: sum(hailring_trips_stuck{reason="overdue"}) > 0
        for: 2m
        labels: {severity: page}
        annotations: {summary: "{{ $value }} trips are past a deadline that was not enforced"}
      - alert: HailringTripsAbandoned
        expr: sum(hailring_trips_stuck{reason!="overdue"}) > 0
        for: 15m
        labels: {severity: warn}
        annotations: {summary: "{{ $value }} trips wait for a driver who does not act"}
      - alert: HailringDriversSilent
        expr: sum(hailring_trips_driver_silent) > 0
        for: 1m
        labels: {severity: warn}
        annotations: {summary: "{{ $value }} riders wait for a driver whose phone is silent"}
      - alert: HailringFaresAwaitReview
        expr: sum(hailring_fares_awaiting_review) > 0
        labels: {severity: warn}
        annotations: {summary: "{{ $value }} fares are held, because their cars were never at the pickup"}
      - alert: HailringOutboxLag
        expr: hailring_outbox_messages > 1000
        for: 2m
        labels: {severity: page}
        annotations: {summary: "{{ $value }} messages wait on {{ $labels.instance }}"}
      - alert: HailringSinkLag
        expr: hailring_sink_events_pending > 10000 or hailring_sink_connected == 0
        for: 5m
        labels: {severity: warn}
        annotations: {summary: "Events from {{ $labels.instance }} are not reaching NATS"}
      - alert: HailringEventsMissed
        expr: sum(increase(hailring_events_missed_total[10m])) > 0
        labels: {severity: page}
        annotations: {summary: "Events expired before they reached NATS"}
      - alert: HailringWebhookLag
        expr: max by (webhook) (hailring_webhook_lag_seconds) > 300
        for: 5m
        labels: {severity: warn}
        annotations: {summary: "Webhook {{ $labels.webhook }} is {{ $value | humanizeDuration }} behind"}
      - alert: HailringWebhookEventsMissed
        expr: sum by (webhook) (hailring_webhook_events_missed) > 0
        labels: {severity: page}
        annotations: {summary: "Events expired before they reached webhook {{ $labels.webhook }}"}
      - alert: HailringShedding
        expr: sum by (class) (rate(hailring_requests_shed_total{reason="overloaded"}[2m])) > 1
        for: 5m
        labels: {severity: page}
        annotations: {summary: "{{ $value | humanize }} {{ $labels.class }} requests a second are shed"}
      - alert: HailringRequestsFailing
        expr: sum(rate(hailring_requests_failed_total[2m])) > 1
        for: 5m
        labels: {severity: page}
        annotations: {summary: "{{ $value | humanize }} requests a second end in 500 or 503"}
      - alert: HailringPaymentsHeldUp
        expr: sum(rate(hailring_payment_attempts_total{result="error"}[5m])) > 0
        for: 15m
        labels: {severity: warn}
        annotations: {summary: "Card transfers get no verdict from Stripe"}
      - alert: HailringPaymentsPending
        expr: max(hailring_payments_oldest_pending_seconds) > 1800
        for: 5m
        labels: {severity: warn}
        annotations: {summary: "A card transfer has been pending for {{ $value | humanizeDuration }}"}
      - alert: HailringPaymentsFailing
        expr: >
          sum(increase(hailring_payment_attempts_total{result="failed"}[15m])) > 5
          and sum(increase(hailring_payment_attempts_total{result="failed"}[15m])) > sum(increase(hailring_payment_attempts_total{result="succeeded"}[15m]))
        for: 5m
        labels: {severity: page}
        annotations: {summary: "Most card transfers fail"}
      - alert: HailringPaymentsFailed
        expr: sum(hailring_payments_failed) > 0
        for: 1h
        labels: {severity: warn}
        annotations: {summary: "{{ $value }} trips have a failed card transfer to retry or waive"}
      - alert: HailringStripeEventsBehind
        expr: max(hailring_stripe_poll_age_seconds) > 1800
        labels: {severity: warn}
        annotations: {summary: "Disputes and dashboard refunds are not reaching the ledger"}
      - alert: HailringStripeUnposted
        expr: sum(increase(hailring_stripe_unposted_total[1h])) > 0
        labels: {severity: warn}
        annotations: {summary: "Stripe has a refund or dispute that the ledger lacks"}
      - alert: HailringStandingsStale
        expr: hailring_standings_age_seconds > 30
        for: 1m
        labels: {severity: page}
        annotations: {summary: "{{ $labels.instance }} has learnt of no suspension, revocation or erasure for {{ $value | humanizeDuration }}"}
      - alert: HailringErasureOverdue
        expr: max(hailring_erasure_oldest_seconds) > 7 * 86400
        for: 5m
        labels: {severity: warn}
        annotations: {summary: "An erasure has not been done after {{ $value | humanizeDuration }}"}
      - alert: HailringMapBehind
        expr: hailring_maps_behind > 0
        for: 5m
        labels: {severity: warn}
        annotations: {summary: "{{ $labels.instance }} cannot load a street map or its speeds"}
      - alert: HailringRegionLinkDown
        expr: min by (job, region) (hailring_region_link_up) == 0
        for: 1m
        labels: {severity: page}
        annotations: {summary: "Region {{ $labels.region }} cannot be reached"}
      - alert: HailringRegionBehind
        expr: max by (job, region) (hailring_region_lag_seconds) > 60
        for: 1m
        labels: {severity: warn}
        annotations: {summary: "Profiles and suspensions from region {{ $labels.region }} are {{ $value | humanizeDuration }} behind"}
      - alert: HailringRegionNeverCaughtUp
        expr: max by (job, region) (hailring_region_link_up) == 1 unless max by (job, region) (hailring_region_lag_seconds)
        for: 10m
        labels: {severity: warn}
        annotations: {summary: "Region {{ $labels.region }} is up, but its profiles and suspensions have never all been read"}
      - alert: HailringRegionCatchingUp
        expr: max(hailring_region_catching_up) > 0
        for: 1m
        labels: {severity: page}
        annotations: {summary: "This region makes no offers until it has caught up with another"}
