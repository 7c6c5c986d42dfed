# Example Prometheus rules. They expect the scrape job in docs/monitoring.md, named seckill.
# What lives in the store is reported by every instance alike, so those rules take a max, never a sum.
groups:
  - name: seckill
    rules:
      - alert: SeckillInstanceDown
        expr: up{job="seckill"} == 0
        for: 30s
        labels: { severity: page }
        annotations:
          summary: '{{ $labels.instance }} does not answer, or refuses the scrape token.'

      - alert: SeckillRedisUnreachable
        expr: seckill_store_up == 0
        for: 15s
        labels: { severity: page }
        annotations:
          summary: '{{ $labels.instance }} cannot read its products, so their buyers get busy.'

      - alert: SeckillNotReady
        expr: sum by (instance) (rate(seckill_answers_total{route="/health/ready",code="busy"}[30s])) > 0
        for: 1m
        labels: { severity: page }
        annotations:
          summary: '{{ $labels.instance }} fails its readiness check. Its log and /health/ready name the cause.'

      - alert: SeckillProductDamaged
        expr: max(seckill_damaged_products) > 0
        labels: { severity: page }
        annotations:
          summary: '{{ $value }} products have lost data and cannot be sold. seckill audit says what is missing.'

      # A route's series begins at its first such answer, which increase() cannot see. The second half finds it.
      - alert: SeckillOutcomeUnknown
        expr: |
          sum(increase(seckill_answers_total{code="outcome_unknown"}[1m])) > 0
            or sum(seckill_answers_total{code="outcome_unknown"}
              unless last_over_time(seckill_answers_total[2m] offset 1m)) > 0
        labels: { severity: page }
        annotations:
          summary: Commits got no answer from the store or its replicas. Callers must repeat their keys.

      - alert: SeckillInternalErrors
        expr: |
          sum(increase(seckill_answers_total{code="internal_error"}[1m])) > 0
            or sum(seckill_answers_total{code="internal_error"}
              unless last_over_time(seckill_answers_total[2m] offset 1m)) > 0
        labels: { severity: page }
        annotations:
          summary: Requests failed. The log has each cause under its requestId.

      - alert: SeckillBuyersTurnedAway
        expr: |
          sum(rate(seckill_answers_total{route="/seckill",code="busy"}[1m]))
            / sum(rate(seckill_answers_total{route="/seckill"}[1m])) > 0.01
        for: 30s
        labels: { severity: page }
        annotations:
          summary: '{{ $value | humanizePercentage }} of purchases get busy. Look at queue depth and lock waits.'

      - alert: SeckillSlowPurchases
        expr: |
          histogram_quantile(0.99,
            sum by (le) (rate(seckill_request_duration_seconds_bucket{route="/seckill"}[1m]))) > 1
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: One purchase in a hundred takes more than a second.

      - alert: SeckillLockNotHolding
        expr: increase(seckill_leases_lost_total[5m]) + increase(seckill_commit_conflicts_total[5m]) > 0
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.instance }} lost a lease or had a commit turned away.'
          description: Nothing is oversold. Look for a paused process, a failover, or instances that differ in LOCK_URL.

      - alert: SeckillReplicaLagging
        expr: max by (master, replica) (seckill_replica_lag_seconds) > 2
        for: 15s
        labels: { severity: page }
        annotations:
          summary: 'Replica {{ $labels.replica }} has been silent for {{ $value }} s.'

      # A replica that has died has no lag. The count is over all masters, because a failover changes their names.
      - alert: SeckillReplicaLost
        expr: |
          max(sum by (instance) (seckill_replicas))
            < max(max_over_time(sum by (instance) (seckill_replicas)[1h:15s]))
        for: 15s
        labels: { severity: page }
        annotations:
          summary: 'Only {{ $value }} replicas are online, fewer than in the last hour.'

      - alert: SeckillRedisUnsafe
        expr: max by (check) (seckill_doctor_findings) > 0
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: 'The store fails the {{ $labels.check }} check. seckill doctor gives the cause and the cure.'

      - alert: SeckillWebhooksBehind
        expr: max(seckill_webhook_backlog) > 0 and max(deriv(seckill_webhook_backlog[5m])) >= 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: '{{ $value }} events await delivery, and the backlog is not shrinking.'
