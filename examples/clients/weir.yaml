# The policy behind the example clients: weir serve --config weir.yaml
api: {listen: 127.0.0.1:8081}

limits:
  - {name: emails, key: given, rate: 20/day}
  - {name: tokens, key: given, rate: 10000/hour}
  - {name: exports, key: given, in_flight: 1}

logins:
  - name: app
