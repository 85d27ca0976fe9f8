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
# It checks passwords too, and answers 200 either way.
block: {path: /xmlrpc.php}
