# Each `runbook` is a heading of docs/runbook.md. Every console reports the same figures, hence `max`.
groups:
  - name: upstander
    rules:
      - alert: UpstanderConsoleDown
        expr: max(up{job="upstander"}) == 0 or absent(up{job="upstander"})
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "The console does not answer, so nothing is measured.", runbook: Outages}
      - alert: UpstanderServiceDown
        expr: max by (service) (upstander_service_up) == 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.service }} does not answer.", runbook: Outages}
      - alert: UpstanderStalled
        expr: min_over_time(max(upstander_lag_posts)[10m:]) > 0 and max(increase(upstander_batch_size_count[10m])) == 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "Posts are waiting, and no worker is handling them.", runbook: Lag}
      - alert: UpstanderFallingBehind
        expr: max(upstander_oldest_unhandled_seconds) > 120
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "Posts or incidents have waited for over two minutes.", runbook: Lag}
      - alert: UpstanderOutboxStuck
        expr: max(upstander_oldest_outbox_seconds) > 120
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "Messages are not reaching Kafka.", runbook: Undelivered alerts}
      - alert: UpstanderPostsExpired
        expr: max(increase(upstander_expired_posts_total[1h])) > 0
        labels: {severity: critical}
        annotations: {summary: "Kafka deleted posts before they were read.", runbook: Lag}
      - alert: UpstanderFeedStalled
        expr: max by (feed) (upstander_feed_silent_seconds) > 300
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "Nothing is arriving from the feed {{ $labels.feed }}.", runbook: Live feeds}
      - alert: UpstanderFeedBehind
        expr: max by (feed) (upstander_feed_behind_seconds) > 600
        for: 30m
        labels: {severity: warning}
        annotations: {summary: "The feed {{ $labels.feed }} is over ten minutes behind.", runbook: Live feeds}
      - alert: UpstanderFeedGap
        expr: max by (feed) (increase(upstander_feed_gaps_total[1h])) > 0
        labels: {severity: warning}
        annotations: {summary: "The feed {{ $labels.feed }} may have lost posts.", runbook: Live feeds}
      - alert: UpstanderLagGrowing
        expr: max(upstander_lag_posts) > 1000 and max(deriv(upstander_lag_posts[10m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "Posts arrive faster than the workers handle them.", runbook: Lag}
      - alert: UpstanderAlertsSlow
        expr: histogram_quantile(0.95, max by (le) (rate(upstander_post_to_alert_seconds_bucket[15m]))) > 60
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "Alerts come more than a minute after their posts.", runbook: Lag}
      - alert: UpstanderAlertsUndelivered
        expr: max(upstander_oldest_undelivered_alert_seconds) > 900 or max(upstander_failed_alerts) > 0
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "Alerts are not arriving.", runbook: Undelivered alerts}
      - alert: UpstanderDeadLetters
        expr: max(delta(upstander_dead_letters[15m])) > 0
        labels: {severity: warning}
        annotations: {summary: "Messages cannot be read, judged or sent.", runbook: Dead letters}
      - alert: UpstanderUnsupportedLanguages
        expr: max(increase(upstander_unsupported_posts_total[1h])) / max(increase(upstander_posts_total[1h]) > 100) > 0.2
        for: 30m
        labels: {severity: warning}
        annotations: {summary: "Over a fifth of posts are not being scored.", runbook: Odd rates}
      - alert: UpstanderNothingFlagged
        expr: max(increase(upstander_posts_total[1h])) > 5000 and max(increase(upstander_flagged_posts_total[1h])) == 0
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "Thousands of posts, and no flag.", runbook: Odd rates}
