# Run: promtool test rules deploy/prometheus/alerts_test.yml
rule_files: [alerts.yml]

tests:
  - name: InkgateDown fires only when the last worker is gone
    interval: 1m
    input_series:
      - {series: 'up{job="inkgate",instance="a"}', values: 1x4 0x30}
      - {series: 'up{job="inkgate",instance="b"}', values: 1x9 0x25}
    alert_rule_test:
      - {eval_time: 9m, alertname: InkgateDown, exp_alerts: []}
      - eval_time: 13m
        alertname: InkgateDown
        exp_alerts:
          - exp_labels: {severity: page}
            exp_annotations:
              runbook: Read the workers' logs. Tills time out meanwhile, and their events wait in Kafka.

  - name: InkgateStuck fires for a stuck worker, but not for one bad scrape
    interval: 1m
    input_series:
      - {series: 'inkgate_healthy{instance="a"}', values: 1 0 1 1 0x10}
    alert_rule_test:
      - {eval_time: 1m, alertname: InkgateStuck, exp_alerts: []}
      - eval_time: 6m
        alertname: InkgateStuck
        exp_alerts:
          - exp_labels: {instance: a, severity: page}
            exp_annotations:
              runbook: Read /healthz on that worker, check the broker, then restart the worker.

  - name: InkgateUnanswered fires when a partition stays in recovery
    interval: 1m
    input_series:
      - {series: 'inkgate_partitions{state="recovering",instance="a"}', values: 0x20}
      - {series: 'inkgate_partitions{state="recovering",instance="b"}', values: 0x9 1x10}
    alert_rule_test:
      - {eval_time: 9m, alertname: InkgateUnanswered, exp_alerts: []}
      - eval_time: 16m
        alertname: InkgateUnanswered
        exp_alerts:
          - exp_labels: {severity: page}
            exp_annotations:
              runbook: Some customers get no verdict. Read /readyz, and the log of the worker that is recovering.

  - name: InkgateLagging fires on the sum over workers
    interval: 1m
    input_series:
      - {series: 'inkgate_lag_records{instance="a"}', values: 6000x20}
      - {series: 'inkgate_lag_records{instance="b"}', values: 0x9 6000x10}
    alert_rule_test:
      - {eval_time: 9m, alertname: InkgateLagging, exp_alerts: []}
      - eval_time: 16m
        alertname: InkgateLagging
        exp_alerts:
          - exp_labels: {severity: page}
            exp_annotations:
              runbook: Add workers, up to one for each partition.

  - name: InkgateInputLost fires for a loss that was found before the first scrape, for an hour
    interval: 1m
    input_series:
      - {series: 'inkgate_input_losses_total{instance="a"}', values: 0x90}
      - {series: 'inkgate_input_losses_total{instance="b"}', values: 1x90}
    alert_rule_test:
      - {eval_time: 70m, alertname: InkgateInputLost, exp_alerts: []}
      - eval_time: 1m
        alertname: InkgateInputLost
        exp_alerts:
          - exp_labels: {instance: b, severity: page}
            exp_annotations:
              runbook: The worker's log names the topic. If it is commands, send every erasure of that period again.

  - name: InkgateOversized fires for a single signature
    interval: 1m
    input_series:
      - {series: inkgate_oversized_total, values: 0x9 1x10}
    alert_rule_test:
      - {eval_time: 9m, alertname: InkgateOversized, exp_alerts: []}
      - eval_time: 11m
        alertname: InkgateOversized
        exp_alerts:
          - exp_labels: {severity: ticket}
            exp_annotations:
              runbook: Some signatures are too large to enrol. Raise max.message.bytes on the topics, and restart the workers.

  - name: InkgateSlowVerdicts fires when over 1% take more than a second
    interval: 1m
    input_series:
      - {series: 'inkgate_verdict_latency_seconds_bucket{le="1.0"}', values: 0+100x20 2090+90x20}
      - {series: 'inkgate_verdict_latency_seconds_bucket{le="2.5"}', values: 0+100x41}
      - {series: 'inkgate_verdict_latency_seconds_bucket{le="+Inf"}', values: 0+100x41}
    alert_rule_test:
      - {eval_time: 19m, alertname: InkgateSlowVerdicts, exp_alerts: []}
      - eval_time: 35m
        alertname: InkgateSlowVerdicts
        exp_alerts:
          - exp_labels: {severity: ticket}
            exp_annotations:
              runbook: Look at lag, processor use and restarts on the Service dashboard.

  - name: InkgateRebalancing fires on constant rebalancing, but not for a deployment
    interval: 1m
    input_series:
      - {series: 'inkgate_rebalances_total', values: 0 1 2 3x17 4+1x20}
    alert_rule_test:
      - {eval_time: 19m, alertname: InkgateRebalancing, exp_alerts: []}
      - eval_time: 35m
        alertname: InkgateRebalancing
        exp_alerts:
          - exp_labels: {severity: ticket}
            exp_annotations:
              runbook: Look for a worker that restarts or pauses for longer than --session-timeout-s.

  - name: InkgateDeadLetters fires on a steady flow, but not for one
    interval: 1m
    input_series:
      - {series: 'inkgate_dead_letters_total{code="malformed"}', values: 0 1x19 2+1x20}
    alert_rule_test:
      - {eval_time: 4m, alertname: InkgateDeadLetters, exp_alerts: []}
      - eval_time: 38m
        alertname: InkgateDeadLetters
        exp_alerts:
          - exp_labels: {code: malformed, severity: ticket}
            exp_annotations:
              runbook: Read the dead-letter topic, whose reasons name the field, and correct the sender.

  - name: InkgateInternalError fires for a single failure
    interval: 1m
    input_series:
      - {series: inkgate_internal_errors_total, values: 0x9 1x10}
      - {series: 'inkgate_dead_letters_total{code="limit"}', values: 0+1x20}
    alert_rule_test:
      - {eval_time: 9m, alertname: InkgateInternalError, exp_alerts: []}
      - eval_time: 11m
        alertname: InkgateInternalError
        exp_alerts:
          - exp_labels: {severity: ticket}
            exp_annotations:
              runbook: A stage failed on one record and went on. Report the worker's log, without the record.

  - name: InkgateAsksTooOften fires for a busy model with many requests, but not a rare or a good one
    interval: 1m
    input_series:
      - {series: 'inkgate_verdicts_total{decision="accept",device_model="bad"}', values: 0+5x60}
      - {series: 'inkgate_verdicts_total{decision="reacquire",device_model="bad"}', values: 0+5x60}
      - {series: 'inkgate_verdicts_total{decision="accept",device_model="good"}', values: 0+90x60}
      - {series: 'inkgate_verdicts_total{decision="reacquire",device_model="good"}', values: 0+10x60}
      - {series: 'inkgate_verdicts_total{decision="reacquire",device_model="rare"}', values: 0+1x60}
    alert_rule_test:
      - {eval_time: 20m, alertname: InkgateAsksTooOften, exp_alerts: []}
      - eval_time: 45m
        alertname: InkgateAsksTooOften
        exp_alerts:
          - exp_labels: {device_model: bad, severity: ticket}
            exp_annotations:
              runbook: See the reasons on the Quality dashboard. Mend capture faults, or train on this device.

  - name: InkgateHoldsTooMany fires when the share held rises, however many untimed ones are held
    interval: 1m
    input_series:
      - {series: 'inkgate_admissions_total{outcome="held_untimed"}', values: 0+90x90}
      - {series: 'inkgate_admissions_total{outcome="admitted"}', values: 0+9x90}
      - {series: 'inkgate_admissions_total{outcome="held"}', values: 0+1x40 50+10x50}
    alert_rule_test:
      - {eval_time: 40m, alertname: InkgateHoldsTooMany, exp_alerts: []}
      - eval_time: 80m
        alertname: InkgateHoldsTooMany
        exp_alerts:
          - exp_labels: {severity: ticket}
            exp_annotations:
              runbook: Pools are going stale. Check for new pads, and that verifiers send confirm.

  - name: InkgateGatewayNotReady fires for a gateway that stays unready
    interval: 1m
    input_series:
      - {series: 'inkgate_gateway_ready{instance="a"}', values: 1 0 1 1 0 0 0 0}
    alert_rule_test:
      - {eval_time: 3m, alertname: InkgateGatewayNotReady, exp_alerts: []}
      - eval_time: 7m
        alertname: InkgateGatewayNotReady
        exp_alerts:
          - exp_labels: {instance: a, severity: page}
            exp_annotations:
              runbook: Read /readyz on that gateway, and its log. Tills queue their signatures meanwhile.

  - name: InkgateGatewayUnanswered fires when the share of 202 rises
    interval: 1m
    input_series:
      - {series: 'inkgate_gateway_requests_total{status="200"}', values: 0+100x90}
      - {series: 'inkgate_gateway_requests_total{status="404"}', values: 0+50x90}
      - {series: 'inkgate_gateway_requests_total{status="202"}', values: 0+1x40 90+50x50}
    alert_rule_test:
      - {eval_time: 40m, alertname: InkgateGatewayUnanswered, exp_alerts: []}
      - eval_time: 80m
        alertname: InkgateGatewayUnanswered
        exp_alerts:
          - exp_labels: {severity: page}
            exp_annotations:
              runbook: Sales go on unchecked. For 202 look at the workers, and for 5xx at the gateway's log and the broker.

  - name: InkgateGatewayRefusing fires when the share of 401 rises
    interval: 1m
    input_series:
      - {series: 'inkgate_gateway_requests_total{status="200"}', values: 0+100x90}
      - {series: 'inkgate_gateway_requests_total{status="404"}', values: 0+50x90}
      - {series: 'inkgate_gateway_requests_total{status="401"}', values: 0+1x40 90+50x50}
    alert_rule_test:
      - {eval_time: 40m, alertname: InkgateGatewayRefusing, exp_alerts: []}
      - eval_time: 80m
        alertname: InkgateGatewayRefusing
        exp_alerts:
          - exp_labels: {severity: ticket}
            exp_annotations:
              runbook: See the statuses on the Gateway dashboard. Look for expired tokens, or a till that floods.

  - name: InkgateNoGateway fires when the last one vanishes from discovery
    interval: 1m
    input_series:
      - {series: 'up{job="inkgate-gateway",instance="a"}', values: 1x4 stale}
      - {series: 'up{job="inkgate-gateway",instance="b"}', values: 1x9 stale}
      - {series: 'up{job="inkgate",instance="c"}', values: 1x20}
    alert_rule_test:
      - {eval_time: 9m, alertname: InkgateNoGateway, exp_alerts: []}
      - eval_time: 13m
        alertname: InkgateNoGateway
        exp_alerts:
          - exp_labels: {severity: page}
            exp_annotations:
              runbook: Start the gateways, and read why they stopped. Tills queue their signatures meanwhile.

  - name: InkgateSettingsDiffer fires for a lasting difference, but not for a rolling change
    interval: 1m
    input_series:
      - {series: 'inkgate_settings_differ{instance="a"}', values: 1x15 0x20 1x40}
      - {series: 'inkgate_settings_differ{instance="b"}', values: 0x80}
    alert_rule_test:
      - {eval_time: 15m, alertname: InkgateSettingsDiffer, exp_alerts: []}
      - {eval_time: 35m, alertname: InkgateSettingsDiffer, exp_alerts: []}
      - eval_time: 70m
        alertname: InkgateSettingsDiffer
        exp_alerts:
          - exp_labels: {severity: ticket}
            exp_annotations:
              runbook: Give every worker the same settings and model. The workers' logs say which differ.

  - name: InkgateCustomersDrifted fires for an hour after the first such note, and after a later one
    interval: 1m
    input_series:
      - {series: 'inkgate_notes_total{note="drifted"}', values: _x10 1x89 2x10}
      - {series: 'inkgate_notes_total{note="untimed"}', values: 0+50x110}
    alert_rule_test:
      - {eval_time: 9m, alertname: InkgateCustomersDrifted, exp_alerts: []}
      - {eval_time: 90m, alertname: InkgateCustomersDrifted, exp_alerts: []}
      - eval_time: 11m
        alertname: InkgateCustomersDrifted
        exp_alerts:
          - exp_labels: {severity: ticket}
            exp_annotations:
              runbook: Find the verdicts with the note drifted in inkgate watch, and have the help desk confirm or reset those customers.
      - eval_time: 102m
        alertname: InkgateCustomersDrifted
        exp_alerts:
          - exp_labels: {severity: ticket}
            exp_annotations:
              runbook: Find the verdicts with the note drifted in inkgate watch, and have the help desk confirm or reset those customers.

  - name: InkgateExpiryPaused fires while any worker waits
    interval: 1m
    input_series:
      - {series: 'inkgate_expiry_paused{instance="a"}', values: 0x9 1x10}
      - {series: 'inkgate_expiry_paused{instance="b"}', values: 0x20}
    alert_rule_test:
      - {eval_time: 9m, alertname: InkgateExpiryPaused, exp_alerts: []}
      - eval_time: 16m
        alertname: InkgateExpiryPaused
        exp_alerts:
          - exp_labels: {severity: ticket}
            exp_annotations:
              runbook: Check the clocks of the brokers or the embedded gateway, and put a wrong one right within the week.

  - name: InkgateAuditLogFailing fires until a line is written again
    interval: 1m
    input_series:
      - {series: 'inkgate_gateway_audit_log_failing{instance="a"}', values: 0x4 1x4 0x4}
    alert_rule_test:
      - {eval_time: 12m, alertname: InkgateAuditLogFailing, exp_alerts: []}
      - eval_time: 7m
        alertname: InkgateAuditLogFailing
        exp_alerts:
          - exp_labels: {instance: a, severity: page}
            exp_annotations:
              runbook: Give the audit log room, and read the gateway's log. Verifiers and the help desk get 503 meanwhile.
