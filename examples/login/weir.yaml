listen: 127.0.0.1:8080
admin: {listen: 127.0.0.1:8082}
routes:
  - {path: /, upstream: "http://127.0.0.1:3000"}
logins:
  - name: app
    match: {method: POST, path: /session}
    account: "field:username"
    password: "field:password"
    form_page: /login
    success: {status: 303, sets_cookie: session}
