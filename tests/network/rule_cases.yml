rule_files: [rules.yml]
group_eval_order: [pitboard.recording, pitboard.alerts]
tests:
  - name: a correction is no spend
    interval: 1m
    input_series:
      - { series: 'pitboard_cost_usd_total{instance="a", project="api", generation="0"}', values: 900x30 stale }
      - { series: 'pitboard_cost_usd_total{instance="a", project="api", generation="1"}', values: _x31 800x60 }
    promql_expr_test:
      - expr: instance:pitboard_cost_usd:increase1h
        eval_time: 60m
        exp_samples: [{ labels: 'instance:pitboard_cost_usd:increase1h{instance="a"}', value: 0 }]
    alert_rule_test:
      - { alertname: PitboardHighSpend, eval_time: 60m, exp_alerts: [] }

  - name: spend and cache hits
    interval: 1m
    input_series:
      - { series: 'pitboard_cost_usd_total{provider="claude", project="api"}', values: 0+1x120 }
      - { series: 'pitboard_tokens_total{kind="cache_read"}', values: 0+180x120 }
      - { series: 'pitboard_tokens_total{kind="input"}', values: 0+60x120 }
      - { series: 'pitboard_tokens_total{kind="output"}', values: 0+600x120 }
      - { series: 'pitboard_unpriced_calls_total{provider="codex", model="new"}', values: 0+1x120 }
    promql_expr_test:
      - expr: instance:pitboard_cache_hits:ratio_rate15m
        eval_time: 90m
        exp_samples: [{ labels: "instance:pitboard_cache_hits:ratio_rate15m", value: 0.75 }]
    alert_rule_test:
      - alertname: PitboardHighSpend
        eval_time: 90m
        exp_alerts:
          - exp_labels: { severity: warning, provider: claude }
            exp_annotations: { summary: claude agents used $60 at API prices in the last hour. }
      - alertname: PitboardUnpricedModel
        eval_time: 90m
        exp_alerts:
          - exp_labels: { severity: info, provider: codex, model: new }
            exp_annotations: { summary: "Costs leave out new. Add it under [prices] in config.toml." }

  - name: the plan, and who waits
    interval: 1m
    input_series:
      - { series: 'pitboard_plan_used_ratio{provider="claude", window="5h"}', values: 0.5x10 0.96x20 }
      - { series: 'pitboard_plan_reset_timestamp_seconds{provider="claude", window="5h"}', values: 9000x30 }
      - { series: 'pitboard_plan_full_timestamp_seconds{provider="claude", window="5h"}', values: 6000x30 }
      - { series: 'pitboard_plan_limit_reached{provider="claude"}', values: 0x20 1x10 }
      - { series: 'pitboard_longest_wait_seconds{provider="claude", reason="permission"}', values: 2400x30 }
      - { series: 'pitboard_longest_wait_seconds{provider="claude", reason="finished"}', values: 2400x30 }
    alert_rule_test:
      - { alertname: PitboardPlanNearlySpent, eval_time: 5m, exp_alerts: [] }
      - { alertname: PitboardPlanRunsOutEarly, eval_time: 5m, exp_alerts: [] }
      - { alertname: PitboardLimitReached, eval_time: 5m, exp_alerts: [] }
      - alertname: PitboardPlanNearlySpent
        eval_time: 25m
        exp_alerts:
          - exp_labels: { severity: warning, provider: claude, window: 5h }
            exp_annotations: { summary: The claude 5h plan is at 96%. }
      - alertname: PitboardPlanRunsOutEarly
        eval_time: 25m
        exp_alerts:
          - exp_labels: { severity: info, provider: claude, window: 5h }
            exp_annotations: { summary: The claude 5h plan will be full 50m 0s before it resets. }
      - alertname: PitboardLimitReached
        eval_time: 25m
        exp_alerts:
          - exp_labels: { severity: warning, provider: claude }
            exp_annotations: { summary: The claude plan refuses calls. }
      - alertname: PitboardAgentKeptWaiting
        eval_time: 25m
        exp_alerts:
          - exp_labels: { severity: info, provider: claude, reason: permission }
            exp_annotations: { summary: "A claude agent has waited for 40m 0s: permission." }
