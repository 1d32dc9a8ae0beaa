package settings

import "regexp"

// Hidden stands for a secret, as it does in Connect's validation.
const Hidden = "[hidden]"

var secretName = regexp.MustCompile(`(?i)(password|passwd|secret|token|credentials?|\.jaas\.config|user\.info|keystore\.key|private\.?key|\.jwk|\.pem|api[._-]?key)$`)

// IsSecret reports whether a setting's name says that its value is a secret.
func IsSecret(name string) bool { return secretName.MatchString(name) }

var secretParameter = regexp.MustCompile(`(?i)(^k|key|token|secret|password|passwd|sig|signature|auth|^code|appid)$`)

// IsSecretParameter reports whether the name of a URL's query parameter says that its value is a secret.
func IsSecretParameter(name string) bool { return secretParameter.MatchString(name) }
