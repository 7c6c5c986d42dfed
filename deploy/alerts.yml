# Example Prometheus rules. They expect the scrape job in docs/monitoring.md, named seckill.
# What lives in Redis is reported by every instance alike, so those rules take a max, never a sum.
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
        expr: seckill_redis_up == 0
        for: 15s
        labels: { severity: page }
        annotations:
          summary: '{{ $labels.instance }} cannot read its products, so their buyers get busy.'

      - alert: SeckillOutcomeUnknown
        expr: sum(increase(seckill_answers_total{code="outcome_unknown"}[1m])) > 0
        labels: { severity: page }
        annotations:
          summary: Commits got no answer from Redis or its replicas. Callers must repeat their keys.

      - alert: SeckillInternalErrors
        expr: sum(increase(seckill_answers_total{code="internal_error"}[1m])) > 0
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

      - alert: SeckillRedisUnsafe
        expr: max by (check) (seckill_doctor_findings) > 0
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: 'Redis fails the {{ $labels.check }} check. seckill doctor says what is at risk and how to fix it.'

      - alert: SeckillWebhooksBehind
        expr: max(seckill_webhook_backlog) > 0 and max(deriv(seckill_webhook_backlog[5m])) >= 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: '{{ $value }} events await delivery, and the backlog is not shrinking.'
