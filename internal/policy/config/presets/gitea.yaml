# Audited against Gitea 1.25.5. Each caller of UserSignIn and User.ValidatePassword:
#
#   SignInPost             POST /user/login                     match
#   LinkAccountPostSignIn  POST /user/link_account_signin       match
#   ConnectOpenIDPost      POST /user/openid/connect            match
#   Basic.Verify           the API, packages, /v2, git, LFS,    basic
#                          raw files, archives and feeds
#   AccountPost            POST /user/settings/account          other_checks
#   DeleteAccount          POST /user/settings/account/delete   other_checks
#   ActivatePost           POST /user/activate                  other_checks
#
# Each caller of ValidateTOTP and VerifyScratchToken:
#
#   TwoFactorPost          POST /user/two_factor                second_factor
#   TwoFactorScratchPost   POST /user/two_factor/scratch        second_factor
#   Basic.Verify           the header X-Gitea-OTP               basic
#   ResetPasswdPost        POST /user/recover_account           other_checks
match: {method: POST, path: [/user/login, /user/link_account_signin, /user/openid/connect]}
account: field:user_name
password: field:password
# Without a verified OpenID, /user/openid/connect redirects to the second, with a new session.
form_page: [/user/login, /user/login/openid]
# In JSON, Gitea reads the name from another field, UserName.
only_urlencoded: true
success: {status: 303, sets_cookie: i_like_gitea}
second_factor:
  pending: {status: 303, redirects_to: [/user/two_factor, /user/webauthn]}
  match: {method: POST, path: [/user/two_factor, /user/two_factor/scratch]}
  session_cookie: i_like_gitea
basic:
  match: {path: /}
  test_page: /api/v1/user
  # The container registry's first page answers 401 without a look at the password.
  retest: /v2
  # A wrong password gets 401, unless Gitea can fall back on a session or on one of these.
  neutral: {status: [200-399, 402-428]}
  other_credentials: [X-NuGet-ApiKey, X-Ops-Userid, X-Webauth-User, X-Webauth-Email]
  # Gitea takes an access token or a JWT as the password for any name.
  tokens: '^([0-9a-f]{40}|eyJ[\w-]+\.[\w-]+\.[\w-]+)$'
  code_header: X-Gitea-OTP
other_checks:
  - match: {method: POST, path: [/user/settings/account, /user/settings/account/delete], exact: true}
    # A change of password gets one answer whether or not the old one was right.
    success: {status: 303, redirects_to: /}
  - match: {method: POST, path: [/user/activate, /user/recover_account], exact: true}
    key: field:code
    success: {status: 303, redirects_to: /}
