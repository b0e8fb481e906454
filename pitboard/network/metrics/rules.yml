# Recording and alert rules for Pitboard's metrics, as `pitboard export --rules` prints them.
# They sum `without`, so that the labels that name a machine or a team stay, whatever yours are called.
groups:
  - name: pitboard.recording
    rules:
      - record: instance_kind:pitboard_tokens:rate15m
        expr: sum without (project, model, generation) (rate(pitboard_tokens_total[15m]))
      - record: instance:pitboard_calls:rate15m
        expr: sum without (project, model, generation) (rate(pitboard_calls_total[15m]))
      - record: instance:pitboard_cost_usd:increase1h
        expr: sum without (project, model, generation) (increase(pitboard_cost_usd_total[1h]))
      - record: project:pitboard_cost_usd:increase1h
        expr: sum by (project) (increase(pitboard_cost_usd_total[1h]))
      - record: model:pitboard_cost_usd:increase1h
        expr: sum by (provider, model) (increase(pitboard_cost_usd_total[1h]))
      - record: instance:pitboard_cache_hits:ratio_rate15m
        expr: |
          sum without (kind) (instance_kind:pitboard_tokens:rate15m{kind="cache_read"})
            / (sum without (kind) (instance_kind:pitboard_tokens:rate15m{kind!="output"}) > 0)

  - name: pitboard.alerts
    rules:
      - alert: PitboardPlanNearlySpent
        expr: pitboard_plan_used_ratio >= 0.95
        labels:
          severity: warning
        annotations:
          summary: "The {{ $labels.provider }} {{ $labels.window }} plan is at {{ $value | humanizePercentage }}."
      - alert: PitboardPlanRunsOutEarly
        expr: pitboard_plan_reset_timestamp_seconds - pitboard_plan_full_timestamp_seconds > 15 * 60
        for: 15m
        labels:
          severity: info
        annotations:
          summary: "The {{ $labels.provider }} {{ $labels.window }} plan will be full {{ $value | humanizeDuration }} before it resets."
      - alert: PitboardLimitReached
        expr: pitboard_plan_limit_reached == 1
        labels:
          severity: warning
        annotations:
          summary: "The {{ $labels.provider }} plan refuses calls."
      - alert: PitboardAgentKeptWaiting
        expr: pitboard_longest_wait_seconds{reason!="finished"} > 30 * 60
        labels:
          severity: info
        annotations:
          summary: "A {{ $labels.provider }} agent has waited for {{ $value | humanizeDuration }}: {{ $labels.reason }}."
      - alert: PitboardHighSpend
        expr: instance:pitboard_cost_usd:increase1h > 50
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.provider }} agents used ${{ $value | humanize }} at API prices in the last hour."
      - alert: PitboardUnpricedModel
        expr: sum by (provider, model) (increase(pitboard_unpriced_calls_total[1h])) > 0
        labels:
          severity: info
        annotations:
          summary: "Costs leave out {{ $labels.model }}. Add it under [prices] in config.toml."
