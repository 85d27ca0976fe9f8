package accesslog

import "strings"

// Formats names what a Parser reads without being given a format.
const Formats = "nginx, Apache, HAProxy, Envoy, Istio, Caddy, Traefik, Nginx Proxy Manager, IIS, CloudFront, AWS ALB and Weir"

// textFormat describes a kind of text line, in the syntax of nginx's log_format. A line must
// match head. It is then read as far as it follows tail, and anything further is ignored.
type textFormat struct {
	name       string
	head, tail string
	escaping   *escaping
}

// The parts that the variants of the common and combined formats share.
const (
	commonRequest = ` [$time_local] "$request" $status `
	commonHead    = ` - $remote_user` + commonRequest
	combinedTail  = `$bytes "$http_referer" "$http_user_agent"`
	forwardedTail = combinedTail + ` "$http_x_forwarded_for"`

	envoyRequest = `[$start_time] "$request" $status $flags `
	envoyHeaders = `$received $sent $duration $service "$http_x_forwarded_for" "$http_user_agent" "$http_x_request_id" "$host" "$upstream"`

	proxyManagerRequest = `$status - $request_method $scheme $host "$request_uri" [Client $remote_addr] `
	proxyManagerTail    = `[$sizes] "$http_user_agent" "$http_referer"`
)

// textFormats are tried in order, and the first that matches decides.
var textFormats = []textFormat{
	{"combined", `$peer_ip` + commonHead, forwardedTail, backslashes},
	{"HAProxy", `$peer_ip:$port [$start_time] $frontend $backend $timers $status $bytes $cookie $set_cookie $state $connections $queues_and_captures "`, `$request"`, hashCodes},
	{"Istio", envoyRequest + `$details $termination "$failure" ` + envoyHeaders + ` $cluster $upstream_local $local $remote_addr `, ``, noEscapes},
	{"Envoy", envoyRequest + envoyHeaders, ``, noEscapes},
	{"Nginx Proxy Manager", `[$time_local] $cache $upstream_status ` + proxyManagerRequest, proxyManagerTail, backslashes},
	{"Nginx Proxy Manager", `[$time_local] ` + proxyManagerRequest, proxyManagerTail, backslashes},
	{"AWS ALB", `$type $time_iso8601 $balancer $peer_ip:$port $target $t1 $t2 $t3 $status $target_status $received $sent "$request" `,
		`"$http_user_agent" $cipher $protocol $group "$trace" "$domain" "$certificate" $priority $start_time`, backslashes},

	{"combined", `$virtual_host $peer_ip` + commonHead, forwardedTail, backslashes},
	{"combined", `$forwarded_ips $peer_ip` + commonHead, combinedTail, backslashes},
	{"combined", `"$http_x_forwarded_for" $peer_ip` + commonHead, combinedTail, backslashes},
	{"combined", `"$peer_ip"` + commonHead, forwardedTail, backslashes},
	{"combined", `$virtual_host $forwarded_ips $peer_ip` + commonHead, combinedTail, backslashes},
	{"combined", `$virtual_host "$http_x_forwarded_for" $peer_ip` + commonHead, combinedTail, backslashes},
	{"combined", `$peer_ip $domain_name` + commonHead, forwardedTail, backslashes},
	{"combined", `$peer_ip ($http_x_forwarded_for)` + commonHead, combinedTail, backslashes},
	// Apache can log the client's host name, and an identity in place of the first dash.
	{"combined", `$remote_addr` + commonHead, forwardedTail, backslashes},
	{"combined", `$virtual_host $remote_addr` + commonHead, forwardedTail, backslashes},
	{"combined", `$remote_addr $ident $user_word` + commonRequest, forwardedTail, backslashes},
	{"combined", `$virtual_host $remote_addr $ident $user_word` + commonRequest, forwardedTail, backslashes},
}

// jsonFormat describes a kind of JSON line.
type jsonFormat struct {
	name string
	// markers are the members that tell the format from the others.
	markers []string
	// members is a line of the format with variables for values. Their order does not matter.
	members string
	// headerPath gives the names that lead to a request header, if the format can hold any header.
	headerPath func(header string) []string
	// check says why a line with this $topic is not a request.
	check func(topic string) error
}

// jsonFormats are tried in order.
var jsonFormats = []jsonFormat{
	{
		name: "Traefik JSON", markers: []string{"RequestMethod"},
		members: `{"StartUTC": $start_time, "StartLocal": $start_time, "time": $time_iso8601, "ClientHost": $reported_client, "ClientAddr": $remote_addr,
			"ClientUsername": $remote_user, "RequestMethod": $request_method, "RequestHost": $host, "RequestPath": $request_uri, "DownstreamStatus": $status}`,
		headerPath: func(header string) []string { return []string{"request_" + header} },
	},
	{
		name: "Envoy JSON", markers: []string{"start_time", "response_code"}, // with Istio's names and Envoy Gateway's
		members: `{"start_time": $start_time, "method": $request_method, "path": $request_uri, "x-envoy-origin-path": $request_uri,
			"authority": $host, ":authority": $host, "response_code": $status, "downstream_remote_address": $remote_addr,
			"x_forwarded_for": $http_x_forwarded_for, "user_agent": $http_user_agent, "request_id": $http_x_request_id}`,
		headerPath: func(header string) []string { return []string{strings.ToLower(header)} },
	},
	{
		name: "nginx JSON", markers: []string{"remote_addr"},
		members: `{"time_local": $time_local, "time_iso8601": $time_iso8601, "time": $time_iso8601, "timestamp": $time_iso8601, "@timestamp": $time_iso8601,
			"msec": $msec, "request_time": $request_time, "remote_addr": $remote_addr, "remote_user": $remote_user, "status": $status,
			"request": $request, "request_method": $request_method, "method": $request_method, "request_uri": $request_uri, "uri": $uri, "path": $uri,
			"args": $args, "query_string": $args, "host": $host, "http_host": $host, "server_name": $server_name, "x_forwarded_for": $http_x_forwarded_for,
			"proxy_protocol_addr": $proxy_protocol_addr, "proxy_add_x_forwarded_for": $http_x_forwarded_for, "document_uri": $uri,
			"vhost": $host, "request_query": $args}`,
		headerPath: func(header string) []string { return []string{headerVariable(header)} },
	},
	{
		name: "Caddy JSON", markers: []string{"ts", "request"},
		members: `{"ts": $msec, "duration": $request_time, "logger": $topic, "user_id": $remote_user, "status": $status, "request": {
			"client_ip": $reported_client, "remote_ip": $remote_addr, "remote_addr": $remote_addr, "method": $request_method, "host": $host, "uri": $request_uri}}`,
		headerPath: func(header string) []string { return []string{"request", "headers", header} },
		check: func(logger string) error { // Caddy's other loggers describe requests too, which would then count twice.
			if logger != "" && !strings.HasPrefix(logger, "http.log.access") {
				return errUnknownJSON
			}
			return nil
		},
	},
	{
		name: "Weir", markers: []string{"time", "level", "msg"}, // also in the text form, name=value
		members: `{"time": $msec, "seconds": $request_time, "msg": $topic, "client": $remote_addr, "user": $remote_user,
			"method": $request_method, "host": $host, "path": $uri, "status": $status}`,
		check: func(message string) error {
			if message != "request" {
				return ErrMessage
			}
			return nil
		},
	},
}

// w3cVariables gives the variable for each name in a W3C log's #Fields line, apart from cs(HEADER).
var w3cVariables = map[string]string{
	"date": "date", "time": "time_iso8601", "c-ip": "remote_addr", "cs-username": "remote_user", "sc-status": "status",
	"cs-method": "request_method", "cs-uri": "request_uri", "cs-uri-stem": "uri", "cs-uri-query": "args", "x-forwarded-for": "http_x_forwarded_for",
	// In CloudFront's logs, cs(Host) is the distribution's own name.
	"x-host-header": "host", "cs-host": "host", "cs(host)": "server_name",
}
