# Audited against Django 3.2. Each caller of User.check_password:
#
#   AuthenticationForm, by way of ModelBackend   POST /admin/login/             match
#   PasswordChangeForm                           POST /admin/password_change/   other_checks
#   handlers.modwsgi.check_password              Apache's Basic, if configured  add basic
#
# A site can mount LoginView and PasswordChangeView at further paths, which must be added.
match: {method: POST, path: /admin/login/}
account: field:username
password: field:password
form_page: /admin/login/
success: {status: 302, sets_cookie: sessionid}
# The CSRF check refuses before the password is looked at.
neutral: {status: 403}
other_checks:
  - match: {method: POST, path: [/admin/password_change/, /accounts/password_change/], exact: true}
    success: {status: 302, redirects_to: [/admin/password_change/done/, /accounts/password_change/done/]}
