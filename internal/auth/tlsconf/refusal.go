package tlsconf

import (
	"crypto/tls"
	"errors"
	"net"
	"slices"
)

// refusingAlerts are the TLS alerts that turn down a certificate or the terms
// of a handshake. Others, such as internal_error, can come from an outage.
var refusingAlerts = []tls.AlertError{
	40,  // handshake_failure
	42,  // bad_certificate
	43,  // unsupported_certificate
	44,  // certificate_revoked
	45,  // certificate_expired
	46,  // certificate_unknown
	48,  // unknown_ca
	49,  // access_denied
	51,  // decrypt_error
	70,  // protocol_version
	71,  // insufficient_security
	116, // certificate_required
}

// Refused reports whether one side of a handshake has turned down the other, which waiting will not cure.
func Refused(err error) bool {
	// crypto/tls gives an alert that it received a private type, with the text of the public one.
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "remote error" {
		return slices.ContainsFunc(refusingAlerts, func(a tls.AlertError) bool { return a.Error() == op.Err.Error() })
	}
	return errors.As(err, new(*tls.CertificateVerificationError))
}
