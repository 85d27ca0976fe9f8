match: {method: POST, path: /admin/login/}
account: field:username
password: field:password
form_page: /admin/login/
success: {status: 302, sets_cookie: sessionid}
# The CSRF check refuses before the password is looked at.
neutral: {status: 403}
