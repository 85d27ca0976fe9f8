basic:
  match: {path: /}
