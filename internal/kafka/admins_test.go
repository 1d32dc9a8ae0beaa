package kafka

import (
	"errors"
	"maps"
	"testing"
)

func TestOnlyEqualSettingsShareAnAdmin(t *testing.T) {
	var admins SharedAdmins
	acquire := func(own map[string]string) *SharedAdmin {
		props := map[string]string{
			"bootstrap.servers": "127.0.0.1:1", "security.protocol": "SASL_PLAINTEXT", "sasl.mechanism": "PLAIN",
			"sasl.jaas.config": `org.apache.kafka.common.security.plain.PlainLoginModule required username="a" password="1";`,
		}
		maps.Copy(props, own)
		c, problems := Parse(Consumer, props)
		admin, err := admins.Acquire(c)
		if err := errors.Join(err, problems.Err()); err != nil {
			t.Fatal(err)
		}
		return admin
	}
	first := acquire(map[string]string{"client.id": "a", "group.id": "a"})
	same := acquire(map[string]string{"client.id": "b", "group.id": "b"})
	otherLogin := acquire(map[string]string{"sasl.jaas.config": `org.apache.kafka.common.security.plain.PlainLoginModule required username="a" password="2";`})
	otherCluster := acquire(map[string]string{"bootstrap.servers": "127.0.0.1:2"})
	if first != same || first == otherLogin || first == otherCluster {
		t.Errorf("the clients are %p, %p, %p and %p", first, same, otherLogin, otherCluster)
	}

	first.lastError.Store(&ConnectError{refusalError{errors.New("the certificate has expired")}})
	renewed := acquire(nil)
	if renewed == first {
		t.Error("a client that has been refused was handed out again")
	}
	for _, admin := range []*SharedAdmin{first, same, otherLogin, otherCluster} {
		admins.Release(admin)
	}
	if len(admins.clients) != 1 || admins.clients[renewed.key] != renewed {
		t.Errorf("what is left is %v", admins.clients)
	}
	admins.Release(renewed)
}
