"""`oddwatch notify`: episodes from their topic to Alertmanager, webhooks and chat."""
