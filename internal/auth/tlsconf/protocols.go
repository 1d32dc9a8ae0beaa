package tlsconf

import (
	"crypto/tls"
	"slices"
	"strings"
)

// tls13Suites is how many suites crypto/tls has for TLS 1.3. It offers all or none.
const tls13Suites = 3

func (p *parser) list(name string) []string {
	return strings.Fields(strings.ReplaceAll(p.get(name), ",", " "))
}

func (p *parser) limitVersions(config *tls.Config) {
	var enabled []uint16
	for _, name := range p.list(enabledProtocols) {
		switch strings.ToLower(name) {
		case "tlsv1.2":
			enabled = append(enabled, tls.VersionTLS12)
		case "tlsv1.3":
			enabled = append(enabled, tls.VersionTLS13)
		default:
			p.problems.Warnf(enabledProtocols, "%s is not supported, ignored", name)
		}
	}
	if len(enabled) > 0 {
		config.MinVersion, config.MaxVersion = slices.Min(enabled), slices.Max(enabled)
	} else if p.get(enabledProtocols) != "" {
		p.problems.Errorf(enabledProtocols, "must include TLSv1.2 or TLSv1.3")
	}

	switch strings.ToLower(p.get(protocol)) {
	case "", "tls", "ssl", "tlsv1.3":
	case "tlsv1.2":
		config.MaxVersion = tls.VersionTLS12
		if config.MinVersion > config.MaxVersion {
			p.problems.Errorf(protocol, "TLSv1.2 is not among %s", enabledProtocols)
		}
	default:
		p.problems.Errorf(protocol, "must be TLSv1.2 or TLSv1.3")
	}
}

// limitCipherSuites also rules out a version of TLS for which no suite is listed, as Java does.
func (p *parser) limitCipherSuites(config *tls.Config) {
	names := p.list(cipherSuites)
	if len(names) == 0 {
		return
	}
	supported := tls.CipherSuites()
	modern := map[uint16]bool{}
	for _, name := range names {
		i := slices.IndexFunc(supported, func(s *tls.CipherSuite) bool { return s.Name == name })
		switch {
		case i < 0:
			p.problems.Warnf(cipherSuites, "%s is not supported, ignored", name)
		case slices.Contains(supported[i].SupportedVersions, tls.VersionTLS13):
			modern[supported[i].ID] = true
		default:
			config.CipherSuites = append(config.CipherSuites, supported[i].ID)
		}
	}
	if len(config.CipherSuites) == 0 {
		config.MinVersion = tls.VersionTLS13
	}
	if len(modern) == 0 {
		config.MaxVersion = tls.VersionTLS12
	} else if len(modern) < tls13Suites {
		p.problems.Warnf(cipherSuites, "the suites of TLS 1.3 cannot be chosen individually; all of them are offered")
	}
	if config.MinVersion > config.MaxVersion {
		p.problems.Errorf(cipherSuites, "lists no supported suite for the enabled versions of TLS")
	}
}
