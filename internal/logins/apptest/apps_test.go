package apptest

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weir/weir/internal/testutil/testenv"
)

// Every app has the accounts alice and bob, with these passwords.
const (
	alicePassword = "alice's-long-password"
	bobPassword   = "bob's-long-password"
	carolPassword = "carol's-long-password" // only at Gitea
	// WordPress's REST API takes this from alice.
	applicationPassword = "abcdefghijklmnopqrstuvwx"
)

// app is a real app. It appends "name password" to the file checked for each password that it checks.
type app struct{ url, checked string }

func (a app) hasChecked(name, password string) bool {
	text, _ := os.ReadFile(a.checked) // there is none before the first check
	return strings.Contains("\n"+string(text), "\n"+name+" "+password)
}

func run(t *testing.T, cmd *exec.Cmd) {
	t.Helper()
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, output)
	}
}

func write(t *testing.T, path, text string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func currentUser(t *testing.T) string {
	t.Helper()
	me, err := user.Current()
	if err != nil {
		t.Fatal(err)
	}
	return me.Username
}

// startDjango runs Django's admin.
func startDjango(t *testing.T) app {
	t.Helper()
	for _, python := range []string{"/usr/bin/python3", "python3"} {
		if exec.Command(python, "-c", "import django").Run() != nil {
			continue
		}
		addr, folder := testenv.FreeAddr(t), t.TempDir()
		cmd := exec.Command(python, "-B", "testdata/django_site.py", folder, addr, "alice:"+alicePassword, "bob:"+bobPassword)
		testenv.Start(t, cmd).WaitListening(t, addr)
		return app{"http://" + addr, filepath.Join(folder, "checked")}
	}
	testenv.Missing(t, "Django", "apt-get install python3-django")
	return app{}
}

const giteaSettings = `
RUN_USER = %[1]s
I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = %[2]s
ROOT_URL = http://127.0.0.1:%[2]s/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = MEMORY
SQLITE_TIMEOUT = 60000
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2$1000$50
[openid]
ENABLE_OPENID_SIGNIN = true
[oauth2]
JWT_SIGNING_ALGORITHM = HS256
[picture]
DISABLE_GRAVATAR = true
ENABLE_FEDERATED_AVATAR = false
[indexer]
ISSUE_INDEXER_TYPE = db
[cron.update_checker]
ENABLED = false
[actions]
ENABLED = false
`

// startGitea runs a Gitea that makes no outside request. Gitea has no hook for its own
// accounts, so it records the checks of one more, carol, whose password a mail server holds.
func startGitea(t *testing.T) app {
	t.Helper()
	program := testenv.Program(t, "gitea", "micromamba install -c conda-forge gitea")
	folder, addr := t.TempDir(), testenv.FreeAddr(t)
	settings := filepath.Join(folder, "app.ini")
	write(t, settings, fmt.Sprintf(giteaSettings, currentUser(t), strings.TrimPrefix(addr, "127.0.0.1:")))
	gitea := func(args ...string) *exec.Cmd {
		cmd := exec.Command(program, append([]string{"--work-path", folder, "--config", settings}, args...)...)
		cmd.Env = append(os.Environ(), "HOME="+folder, "USER="+currentUser(t))
		return cmd
	}
	testenv.Start(t, gitea("web")).WaitListening(t, addr)
	for name, password := range map[string]string{"alice": alicePassword, "bob": bobPassword} {
		run(t, gitea("admin", "user", "create", "--username", name, "--password", password, "--email", name+"@example.com", "--must-change-password=false"))
	}
	checked := filepath.Join(folder, "checked")
	run(t, gitea("admin", "auth", "add-smtp", "--name", "mail", "--auth-type", "PLAIN", "--host", "127.0.0.1", "--port", startMailServer(t, checked)))
	first, err := http.PostForm("http://"+addr+"/user/login", url.Values{"user_name": {"carol@example.com"}, "password": {carolPassword}})
	if err != nil {
		t.Fatal(err)
	}
	first.Body.Close()
	return app{"http://" + addr, checked}
}

const wordpressSettings = `<?php
define('DB_NAME', 'wordpress');
define('DB_USER', 'root');
define('DB_PASSWORD', '');
define('DB_HOST', '%s');
define('DB_CHARSET', 'utf8mb4');
define('WP_HOME', 'http://' . ($_SERVER['HTTP_HOST'] ?? 'localhost'));
define('WP_SITEURL', WP_HOME);
define('WP_ENVIRONMENT_TYPE', 'local'); // allows application passwords on plain HTTP
define('WP_HTTP_BLOCK_EXTERNAL', true);
define('AUTOMATIC_UPDATER_DISABLED', true);
define('DISABLE_WP_CRON', true);
$GLOBALS['wp_filter']['pre_http_request'][10][] = ['function' => fn() => new WP_Error('offline'), 'accepted_args' => 0];
$GLOBALS['wp_filter']['pre_wp_mail'][10][] = ['function' => fn() => false, 'accepted_args' => 0];
$GLOBALS['wp_filter']['check_password'][10][] = ['accepted_args' => 4, 'function' => function ($right, $password, $hash, $id) {
	file_put_contents(ABSPATH . 'checked', get_userdata($id)->user_login . " $password\n", FILE_APPEND);
	return $right;
}];
$table_prefix = 'wp_';
require ABSPATH . 'wp-settings.php';
`

const wordpressInstall = `
define('WP_INSTALLING', true);
require 'wp-load.php';
require 'wp-admin/includes/upgrade.php';
wp_install('Test', 'alice', 'alice@example.com', false, '', wp_slash($argv[1]));
wp_create_user('bob', wp_slash($argv[2]), 'bob@example.com');
add_filter('random_password', fn() => $argv[3]);
WP_Application_Passwords::create_new_application_password(get_user_by('login', 'alice')->ID, ['name' => 'test']);
`

// startWordPress runs a copy of Debian's WordPress, on a MariaDB
// of its own. It makes no outside request.
func startWordPress(t *testing.T) app {
	t.Helper()
	const source, install = "/usr/share/wordpress", "apt-get install wordpress php-cli php-mysql mariadb-server-core"
	php, mariadb := testenv.Program(t, "php", install), testenv.Program(t, "/usr/sbin/mariadbd", install)
	if _, err := os.Stat(source); err != nil {
		testenv.Missing(t, "WordPress", install)
	}
	data, site, dbAddr, addr := t.TempDir(), filepath.Join(t.TempDir(), "site"), testenv.FreeAddr(t), testenv.FreeAddr(t)
	if err := os.Mkdir(filepath.Join(data, "wordpress"), 0o700); err != nil { // a folder is a database
		t.Fatal(err)
	}
	database := testenv.Start(t, exec.Command(mariadb, "--no-defaults", "--user="+currentUser(t), "--datadir="+data, "--socket=db.sock",
		"--bind-address=127.0.0.1", "--port="+strings.TrimPrefix(dbAddr, "127.0.0.1:"), "--skip-grant-tables", "--skip-innodb", "--default-storage-engine=MyISAM"))
	run(t, exec.Command("cp", "-R", source, site))
	write(t, filepath.Join(site, "wp-config.php"), fmt.Sprintf(wordpressSettings, dbAddr))
	database.WaitListening(t, dbAddr)
	installer := exec.Command(php, "-r", wordpressInstall, alicePassword, bobPassword, applicationPassword)
	installer.Dir = site
	run(t, installer)
	testenv.Start(t, exec.Command(php, "-d", "opcache.enable_cli=1", "-S", addr, "-t", site)).WaitListening(t, addr)
	return app{"http://" + addr, filepath.Join(site, "checked")}
}
