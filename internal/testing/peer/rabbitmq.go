package peer

import (
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/ferrule-connect/ferrule/internal/standin/tokenserver"
)

const (
	rabbitVersion = "4.2.5"
	// VirtualHost is RabbitMQ's second one. Its only queue has the same name.
	VirtualHost = "tenant"
	// Audience is what RabbitMQ wants as a token's audience, and before each scope.
	Audience = "rabbitmq"
	// SingleConsumer ends the name of a queue that RabbitMQ delivers to only one consumer at a time.
	SingleConsumer = ".single"
	// Quorum ends the name of a quorum queue. A queue is classic by default.
	Quorum = ".quorum"
	// Stream ends the name of a stream.
	Stream = ".stream"
	// StreamBytes is about how much a stream retains.
	StreamBytes = 200_000
	// RabbitMessageBytes is the size of the largest message that RabbitMQ takes.
	RabbitMessageBytes = 1_250_000
)

// RabbitMQ starts RabbitMQ with the given queues, each with its dead letter queue. A queue whose name
// starts with [Topic] subscribes to that. Given a token server, the broker takes its tokens as passwords.
// SASL EXTERNAL logs in as the common name of the client's certificate.
func RabbitMQ(t testing.TB, tokens *tokenserver.Server, queues ...string) *AMQPBroker {
	t.Helper()
	home := installRabbitMQ(t)
	b, identity := newAMQPBroker(t)
	dir := t.TempDir()
	portMapper := FreeAddr(t)
	config := []string{
		"listeners.tcp.1 = " + b.Addr,
		"listeners.ssl.1 = " + b.TLSAddr,
		"ssl_options.cacertfile = " + write(t, dir, "ca.pem", b.CA.PEM()),
		"ssl_options.certfile = " + write(t, dir, "cert.pem", identity.PEM()),
		"ssl_options.keyfile = " + write(t, dir, "key.pem", identity.KeyPEM()),
		"ssl_options.verify = verify_peer",
		"ssl_options.fail_if_no_peer_cert = true",
		"definitions.import_backend = local_filesystem",
		"definitions.local.path = " + write(t, dir, "definitions.json", definitions(t, queues)),
		"definitions.skip_if_unchanged = true",
		"max_message_size = " + strconv.Itoa(RabbitMessageBytes),
		"auth_backends.1 = internal",
		"auth_mechanisms.1 = PLAIN", "auth_mechanisms.2 = ANONYMOUS", "auth_mechanisms.3 = EXTERNAL",
		"ssl_cert_login_from = common_name",
	}
	plugins := "[rabbitmq_auth_mechanism_ssl]."
	if tokens != nil {
		plugins = "[rabbitmq_auth_mechanism_ssl, rabbitmq_auth_backend_oauth2]."
		config = append(config, "auth_backends.2 = rabbit_auth_backend_oauth2", "auth_oauth2.resource_server_id = "+Audience,
			"auth_oauth2.signing_keys."+tokenserver.KeyID+" = "+write(t, dir, "tokens.pem", string(tokens.PublicKeyPEM())))
	}
	env := append(os.Environ(),
		"PATH="+filepath.Join(home, "bin")+string(os.PathListSeparator)+os.Getenv("PATH"), "HOME="+dir, "LC_ALL=C.UTF-8",
		// ERL_AFLAGS reaches every Erlang node that is started on the way, and keeps each on loopback.
		"ERL_EPMD_PORT="+Port(portMapper), "ERL_EPMD_ADDRESS=127.0.0.1", "ERL_AFLAGS=-kernel inet_dist_use_interface {127,0,0,1} +sbwt none +sbwtdcpu none +sbwtdio none",
		"RABBITMQ_NODENAME=rabbit@localhost", "RABBITMQ_DIST_PORT="+Port(FreeAddr(t)),
		"RABBITMQ_CONFIG_FILE="+write(t, dir, "rabbitmq.conf", strings.Join(config, "\n")+"\n"),
		"RABBITMQ_ENABLED_PLUGINS_FILE="+write(t, dir, "plugins", plugins),
		"RABBITMQ_MNESIA_BASE="+filepath.Join(dir, "data"), "RABBITMQ_LOG_BASE="+dir, "RABBITMQ_LOGS=-",
		"RUNNING_UNDER_SYSTEMD=true", // so that the script becomes the broker, and our signals reach that
	)
	command := func(ctx context.Context, program string, args ...string) *exec.Cmd {
		cmd := exec.CommandContext(ctx, filepath.Join(home, program), args...)
		cmd.Env = env
		cmd.Dir = dir
		return cmd
	}

	// Unless a port mapper is listening already, Erlang starts one as a daemon, which would outlive the test.
	launch(t, "epmd", func() *exec.Cmd { return command(context.Background(), "bin/epmd") }, listens(portMapper))
	b.process = launch(t, "RabbitMQ", func() *exec.Cmd { return command(context.Background(), "lib/rabbitmq/sbin/rabbitmq-server") }, logs("Server startup complete"))
	b.Prefix = "/queues/"
	b.TopicTarget = "/exchanges/" + Topic
	control := func(t testing.TB, args ...string) {
		t.Helper()
		ctx, cancel := context.WithTimeout(t.Context(), timeout)
		defer cancel()
		if out, err := command(ctx, "lib/rabbitmq/sbin/rabbitmqctl", args...).CombinedOutput(); err != nil {
			t.Fatalf("peer: rabbitmqctl: %v\n%s", err, out)
		}
	}
	b.Disconnect = func(t testing.TB) { control(t, "close_all_user_connections", AMQPUser, "maintenance") }
	b.DeleteQueue = func(t testing.TB, name string) { control(t, "delete_queue", name) }
	b.SetAlarm = func(t testing.TB, raised bool) {
		watermark := "0.6"
		if raised {
			watermark = "0"
		}
		control(t, "set_vm_memory_high_watermark", watermark)
	}
	return b
}

// installRabbitMQ installs RabbitMQ if it is missing, and returns its folder.
func installRabbitMQ(t testing.TB) string {
	t.Helper()
	home := filepath.Join(moduleRoot(t), ".cache", "peers", "rabbitmq")
	ctx, unlock := lock(t, home)
	defer unlock()
	if records, _ := filepath.Glob(filepath.Join(home, "conda-meta", "rabbitmq-server-"+rabbitVersion+"-*.json")); len(records) > 0 {
		return home
	}
	require(t, "micromamba")
	check(t, os.RemoveAll(home))
	if out, err := exec.CommandContext(ctx, "micromamba", "create", "-y", "-p", home, "-c", "conda-forge", "rabbitmq-server="+rabbitVersion).CombinedOutput(); err != nil {
		t.Fatalf("peer: installing RabbitMQ: %v\n%s", err, out)
	}
	return home
}

func definitions(t testing.TB, names []string) string {
	t.Helper()
	type object = map[string]any
	queue := func(vhost, name string, arguments object) object {
		return object{"vhost": vhost, "name": name, "durable": true, "auto_delete": false, "arguments": arguments}
	}
	permit := func(vhost string) object {
		return object{"vhost": vhost, "user": AMQPUser, "configure": ".*", "write": "^(?!.*" + regexp.QuoteMeta(Forbidden) + "$)", "read": ".*"}
	}
	queues := []object{queue(VirtualHost, VirtualHost, object{})}
	bindings := []object{}
	for _, name := range names {
		arguments := object{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": name + Dead}
		if strings.HasSuffix(name, SingleConsumer) {
			arguments["x-single-active-consumer"] = true
		}
		if strings.HasSuffix(name, Quorum) {
			arguments["x-queue-type"] = "quorum"
		}
		if strings.HasSuffix(name, Small) {
			arguments["x-max-length"] = 5
			arguments["x-overflow"] = "reject-publish"
		}
		if strings.HasSuffix(name, Stream) {
			arguments = object{"x-queue-type": "stream", "x-max-length-bytes": StreamBytes, "x-stream-max-segment-size-bytes": StreamBytes / 4}
		}
		queues = append(queues, queue("/", name, arguments), queue("/", name+Dead, object{}))
		if strings.HasPrefix(name, Topic) {
			bindings = append(bindings, object{"vhost": "/", "source": Topic, "destination": name, "destination_type": "queue", "routing_key": "", "arguments": object{}})
		}
	}
	exchange := func(name string) object {
		return object{"vhost": "/", "name": name, "type": "fanout", "durable": true, "auto_delete": false, "internal": false, "arguments": object{}}
	}
	text, err := json.Marshal(map[string][]object{
		"users":       {{"name": AMQPUser, "password": AMQPPassword, "tags": []string{}}},
		"vhosts":      {{"name": "/"}, {"name": VirtualHost}},
		"permissions": {permit("/"), permit(VirtualHost)},
		"exchanges":   {exchange(Topic), exchange(Topic + Forbidden)},
		"queues":      queues,
		"bindings":    bindings,
	})
	check(t, err)
	return string(text)
}
