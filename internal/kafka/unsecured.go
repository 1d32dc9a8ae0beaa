package kafka

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"maps"
	"strconv"
	"strings"
	"time"

	"github.com/ferrule-connect/ferrule/internal/settings"
)

// unsecuredLogin is what Kafka does when no token endpoint is set: it makes an
// unsigned JWT from the JAAS options, which only a broker set up for development accepts.
func (r *reader) unsecuredLogin(options map[string]string) tokenSource {
	claims := map[string]any{}
	for name, text := range settings.Section(options, "unsecuredLoginStringClaim_") {
		claims[name] = text
	}
	for name, text := range settings.Section(options, "unsecuredLoginNumberClaim_") {
		claims[name] = json.Number(text)
	}
	for name, text := range settings.Section(options, "unsecuredLoginListClaim_") {
		if text != "" { // its first character is the separator
			claims[name] = strings.Split(text[1:], text[:1])
		}
	}
	if claims[cmp.Or(options["unsecuredLoginPrincipalClaimName"], "sub")] == nil {
		r.missing(saslMechanism, "needs %s, or for development unsecuredLoginStringClaim_sub in %s", tokenURL, jaasConfig)
		return nil
	}
	lifetime, lifetimeErr := strconv.ParseInt(cmp.Or(options["unsecuredLoginLifetimeSeconds"], "3600"), 10, 32)
	if _, err := json.Marshal(claims); err != nil || lifetimeErr != nil {
		r.errorf(jaasConfig, "unsecuredLoginLifetimeSeconds and each unsecuredLoginNumberClaim_ must be a number")
		return nil
	}
	return func(context.Context) (string, error) {
		now := time.Now().Unix()
		stamped := maps.Clone(claims)
		stamped["iat"] = now
		stamped["exp"] = now + lifetime
		body, err := json.Marshal(stamped)
		encode := base64.RawURLEncoding.EncodeToString
		return encode([]byte(`{"alg":"none"}`)) + "." + encode(body) + ".", err
	}
}
