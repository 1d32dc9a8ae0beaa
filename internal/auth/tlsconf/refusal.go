package tlsconf

import (
	"crypto/tls"
	"errors"
	"net"
	"slices"
)

// refusingAlerts are the TLS alerts that reject a certificate or the parameters of a handshake. Others, such as
// internal_error, can be caused by an outage.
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

// Refused reports whether one side of a handshake has rejected the other. A retry will not help.
func Refused(err error) bool {
	// A received alert has an unexported type in crypto/tls, but the same text as the exported tls.AlertError.
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "remote error" {
		return slices.ContainsFunc(refusingAlerts, func(a tls.AlertError) bool { return a.Error() == op.Err.Error() })
	}
	return errors.As(err, new(*tls.CertificateVerificationError))
}
