match: {method: POST, path: [/user/login, /user/link_account_signin]}
account: field:user_name
password: field:password
form_page: /user/login
success: {status: 303, sets_cookie: i_like_gitea}
second_factor:
  pending: {status: 303, redirects_to: [/user/two_factor, /user/webauthn]}
  match: {method: POST, path: [/user/two_factor, /user/two_factor/scratch]}
  session_cookie: i_like_gitea
basic:
  match: {path: /}
  test_page: /api/v1/user
  # Wherever Gitea looks at a password, a wrong one gets 401.
  neutral: {status: [200-399, 402-428]}
  # Gitea takes an access token or a JWT as the password for any name.
  tokens: '^([0-9a-f]{40}|eyJ[\w-]+\.[\w-]+\.[\w-]+)$'
  code_header: X-Gitea-OTP
