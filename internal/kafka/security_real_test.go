//go:build real

package kafka

import (
	"errors"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ferrule-connect/ferrule/internal/testing/peer"
)

// securedKafka starts a broker with the listeners SSL, MUTUAL, SASL_SSL and
// SASL_PLAINTEXT, and returns the settings that select each one.
func securedKafka(t *testing.T, store func(string) string, issuerURL string) map[string]props {
	t.Helper()
	const security = "org.apache.kafka.common.security."
	on := map[string]props{}
	var listeners []string
	for name, protocol := range (props{"SSL": "SSL", "MUTUAL": "SSL", "SASL_SSL": "SASL_SSL", "SASL_PLAINTEXT": "SASL_PLAINTEXT"}) {
		on[name] = props{bootstrapServers: peer.FreeAddr(t), securityProtocol: protocol}
		listeners = append(listeners, name+"://"+on[name][bootstrapServers])
	}
	broker := peer.Kafka(t, props{
		"listeners":                      strings.Join(listeners, ","),
		"listener.security.protocol.map": "MUTUAL:SSL",
		"authorizer.class.name":          "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
		"super.users":                    "User:ANONYMOUS;User:alice;User:CN=client",

		"ssl.keystore.location": store("broker.p12"), "ssl.keystore.password": storePassword,
		"ssl.truststore.location": store("trust.jks"), "listener.name.mutual.ssl.client.auth": "required",

		"listener.name.sasl_ssl.sasl.enabled.mechanisms":        "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER",
		"listener.name.sasl_ssl.plain.sasl.jaas.config":         security + `plain.PlainLoginModule required user_alice="hunter2" user_bob="hunter2";`,
		"listener.name.sasl_ssl.scram-sha-256.sasl.jaas.config": security + "scram.ScramLoginModule required;",
		"listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": security + "scram.ScramLoginModule required;",
		"listener.name.sasl_ssl.oauthbearer.sasl.jaas.config":   security + "oauthbearer.OAuthBearerLoginModule required;",

		"listener.name.sasl_ssl.oauthbearer.sasl.server.callback.handler.class": security + "oauthbearer.OAuthBearerValidatorCallbackHandler",

		"sasl.oauthbearer.jwks.endpoint.url": issuerURL + "/keys",
		"sasl.oauthbearer.expected.audience": "kafka",
		"sasl.oauthbearer.expected.issuer":   "test",

		"listener.name.sasl_plaintext.sasl.enabled.mechanisms":      "OAUTHBEARER",
		"listener.name.sasl_plaintext.oauthbearer.sasl.jaas.config": security + `oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="broker";`,
	}, peer.User{Name: "alice", Password: "hunter2"})

	on["PLAINTEXT"] = props{bootstrapServers: broker.Addr}
	admin := kadm.NewClient(newClient(t, mustParse(t, Admin, on["PLAINTEXT"]), 0))
	if _, err := admin.CreateTopic(deadline(t), 1, 1, nil, topic); err != nil {
		t.Fatal(err)
	}
	return on
}

func TestRealSecurity(t *testing.T) {
	store, issuerURL := makeStores(t), signingIssuer(t)
	on := securedKafka(t, store, issuerURL)

	trust := func(file string) props {
		return props{"ssl.truststore.location": store(file), "ssl.truststore.password": storePassword}
	}
	mutual := func(keys, trusted string) props {
		return merge(on["MUTUAL"], trust(trusted),
			props{"ssl.keystore.location": store(keys), "ssl.keystore.password": storePassword, "ssl.key.password": keyPassword})
	}
	login := func(p props) props { return merge(p, on["SASL_SSL"], trust("ca.pem")) }
	bearer := func(options string) props { return login(bearerProps(issuerURL+"/token", options)) }
	byName := props{bootstrapServers: strings.Replace(on["SSL"][bootstrapServers], "127.0.0.1", "localhost", 1)}
	tls12 := props{"ssl.enabled.protocols": "TLSv1.2"}

	for name, p := range map[string]props{
		"TLS":                    merge(on["SSL"], trust("trust.jks")),
		"TLS, any host name":     merge(on["SSL"], trust("trust.p12"), byName, props{"ssl.endpoint.identification.algorithm": ""}),
		"mutual TLS, JKS":        mutual("client.jks", "trust.jks"),
		"mutual TLS, PKCS12":     mutual("client.p12", "trust.p12"),
		"mutual TLS 1.2, PEM":    merge(mutual("client.pem", "ca.pem"), tls12),
		"PLAIN":                  login(passwordProps("PLAIN", "alice", "hunter2")),
		"SCRAM-SHA-256":          login(passwordProps("SCRAM-SHA-256", "alice", "hunter2")),
		"SCRAM-SHA-512":          login(passwordProps("SCRAM-SHA-512", "alice", "hunter2")),
		"OAUTHBEARER":            bearer(goodClient + ` scope="kafka" extension_cluster="7"`),
		"OAUTHBEARER, unsecured": merge(on["SASL_PLAINTEXT"], bearerProps("", `unsecuredLoginStringClaim_sub="alice" unsecuredLoginListClaim_scope=",a,b"`)),
	} {
		t.Run("accepts "+name, func(t *testing.T) { expectWork(t, p) })
	}

	for name, p := range map[string]props{
		"an untrusted broker":    merge(on["SSL"], trust("impostor.p12")),
		"a wrong host name":      merge(on["SSL"], trust("ca.pem"), byName),
		"no certificate":         merge(on["MUTUAL"], trust("ca.pem")),
		"no certificate, 1.2":    merge(on["MUTUAL"], trust("ca.pem"), tls12),
		"an impostor":            mutual("impostor.p12", "ca.pem"),
		"an impostor, 1.2":       merge(mutual("impostor.p12", "ca.pem"), tls12),
		"a wrong PLAIN password": login(passwordProps("PLAIN", "alice", "wrong")),
		"a wrong SCRAM password": login(passwordProps("SCRAM-SHA-512", "alice", "wrong")),
		"a wrong client secret":  bearer(`clientId="alice" clientSecret="wrong"`),
		"a token for another":    bearer(goodClient + ` scope="other"`),
		"a disabled mechanism":   merge(on["SASL_PLAINTEXT"], passwordProps("PLAIN", "alice", "hunter2")),
		"a login where none is":  merge(on["PLAINTEXT"], passwordProps("PLAIN", "alice", "hunter2")),
	} {
		t.Run("reports "+name, func(t *testing.T) { expectRefusal(t, p) })
	}

	t.Run("returns refused access", func(t *testing.T) {
		for _, role := range roles {
			err := work(deadline(t), t, role, login(passwordProps("PLAIN", "bob", "hunter2")))
			if !Refused(err) || errors.Is(err, kerr.SaslAuthenticationFailed) {
				t.Errorf("%s: got %v", role, err)
			}
		}
	})
	t.Run("joins by the consumer protocol", func(t *testing.T) {
		if err := work(deadline(t), t, Producer, on["PLAINTEXT"]); err != nil {
			t.Fatal(err)
		}
		if err := work(deadline(t), t, Consumer, merge(on["PLAINTEXT"], props{"group.protocol": "consumer"})); err != nil {
			t.Fatal(err)
		}
		admin := kadm.NewClient(newClient(t, mustParse(t, Admin, on["PLAINTEXT"]), 0))
		groups, err := admin.ListGroupsByType(deadline(t), []string{"consumer"})
		if _, found := groups[t.Name()]; !found {
			t.Errorf("groups of that protocol: %v, %v", groups.Groups(), err)
		}
	})
}
