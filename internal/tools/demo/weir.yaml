limits:
  - {name: hello, match: {path: /hello}, rate: 5/min, key: ip}
  - {name: plain-account, match: {method: POST, path: /plain/login}, rate: 5/min, key: "field:username"}
  - {name: plain-address, match: {method: POST, path: /plain/login}, rate: 5/min, key: ip}
  - {name: plain-code, match: {method: POST, path: /plain/code}, rate: 5/min, key: ip}

logins:
  - name: demo
    match: {method: POST, path: /login}
    form_page: /login
    account: "field:username"
    password: "field:password"
    success: {status: 303, sets_cookie: session}
    second_factor:
      match: {method: POST, path: /code}
      pending: {status: 303, redirects_to: /code}
      session_cookie: session
