# For the compose file too. Alerts only show in Alertmanager until the receiver is given somewhere
# to send them, such as email_configs or pagerduty_configs.
route:
  receiver: on-call
  # oddwatch has already gathered what belongs together.
  group_by: [alertname, episode]
  group_wait: 5s

receivers:
  - name: on-call
