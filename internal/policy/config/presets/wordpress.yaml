# Audited against WordPress 6.1. Each way to wp_check_password:
#
#   wp_signon                          POST /wp-login.php                     match
#   wp_xmlrpc_server::login            /xmlrpc.php                            block
#   wp_validate_application_password   Basic for the REST API, at any path    basic
#   WP_Recovery_Mode_Key_Service       a random key, which is no password     not guarded
#   user_pass_ok, wp_login             deprecated, and called only by plugins
match: {method: POST, path: /wp-login.php}
account: field:log
password: field:pwd
form_page: /wp-login.php
names: wordpress
# Where PHP finds neither field, WordPress signs in whoever holds a session cookie.
only_urlencoded: true
# The same script resets passwords and registers users.
other_forms: true
success: {status: [200, 302], sets_cookie: wordpress_logged_in_*}
basic:
  # The parameter rest_route turns a request for any page into one for the API.
  match: {path: /}
  test_page: /index.php?rest_route=/wp/v2/users/me
  success: {status: 2xx}
# It answers 200 to a wrong password, and takes many in one request.
block: {path: /xmlrpc.php}
