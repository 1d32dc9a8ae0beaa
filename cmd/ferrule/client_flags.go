package main

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/ferrule-connect/ferrule/internal/httpclient"
	"github.com/ferrule-connect/ferrule/internal/smallfile"
)

const (
	defaultURL = "http://127.0.0.1:8083"

	envURL      = "FERRULE_URL"
	envUser     = "FERRULE_USER"
	envPassword = "FERRULE_PASSWORD"
	envToken    = "FERRULE_TOKEN"
	envCAFile   = "FERRULE_CA_FILE"
	envCertFile = "FERRULE_CERT_FILE"
	envKeyFile  = "FERRULE_KEY_FILE"

	maxPEMMebibytes = 4
)

// clientFlags say which worker to call. No flag takes its default from the environment, since the help would print it.
type clientFlags struct{ url, caFile, certFile, keyFile string }

// withClient makes a command one that calls a worker. It adds the flags for that, and gives run the client.
func withClient(command *cobra.Command, run func(command *cobra.Command, api *apiClient, args []string) error) *cobra.Command {
	var f clientFlags
	command.Flags().StringVar(&f.url, "url", "", "the `URL` of a worker's REST API (default $"+envURL+", or "+defaultURL+")")
	command.Flags().StringVar(&f.caFile, "ca-file", "", "a PEM `file` of the certificates to trust for https (default $"+envCAFile+")")
	command.Flags().StringVar(&f.certFile, "cert-file", "", "a PEM `file` with a client certificate (default $"+envCertFile+")")
	command.Flags().StringVar(&f.keyFile, "key-file", "", "a PEM `file` with its key, unless that file has it (default $"+envKeyFile+")")
	command.Long = cmp.Or(command.Long, command.Short+".") + "\n\nIf the worker needs a login, set " + envUser + " and " + envPassword + ", or " + envToken + "."
	checkArgs := command.Args
	command.Args = func(command *cobra.Command, args []string) error {
		// An empty value is usually a shell variable that is not set. It must not select the default worker, or everything.
		if slices.Contains(args, "") {
			return errors.New("an argument is empty")
		}
		if command.Flags().Changed("url") && f.url == "" {
			return errors.New("--url is empty")
		}
		return checkArgs(command, args)
	}
	command.RunE = func(command *cobra.Command, args []string) error {
		api, err := f.client()
		if err != nil {
			return err
		}
		return run(command, api, args)
	}
	return command
}

func (f *clientFlags) client() (*apiClient, error) {
	address := httpclient.ParseURL(cmp.Or(f.url, os.Getenv(envURL), defaultURL))
	// An @ after the host means that a password has a / or the like, and that its start was taken for the host.
	if address == nil || address.RawQuery != "" || address.Fragment != "" || strings.Contains(address.Path, "@") {
		return nil, fmt.Errorf("--url or %s must be a URL such as %s; a password that has punctuation is best given in %s", envURL, defaultURL, envPassword)
	}
	authorization, err := authorizationFor(address.User)
	if err != nil {
		return nil, err
	}
	trust, err := f.trust()
	if err != nil {
		return nil, err
	}
	address.User = nil
	return newAPIClient(strings.TrimRight(address.String(), "/"), authorization, trust), nil
}

// authorizationFor returns the Authorization header, or "" for none. A user in the URL comes before the environment.
func authorizationFor(inURL *url.Userinfo) (string, error) {
	user, password, token := os.Getenv(envUser), os.Getenv(envPassword), strings.TrimSpace(os.Getenv(envToken))
	if inURL != nil {
		user, token = inURL.Username(), ""
		if given, isSet := inURL.Password(); isSet {
			password = given
		}
	}
	switch {
	case token != "" && (user != "" || password != ""):
		return "", fmt.Errorf("%s is set together with %s or %s; unset one kind of login", envToken, envUser, envPassword)
	case strings.ContainsFunc(token, unicode.IsControl):
		return "", fmt.Errorf("%s has a control character; it must hold one token", envToken)
	case token != "":
		return "Bearer " + token, nil
	case user != "" || password != "":
		return "Basic " + base64.StdEncoding.EncodeToString([]byte(user+":"+password)), nil
	default:
		return "", nil
	}
}

func (f *clientFlags) trust() (*tls.Config, error) {
	trust := &tls.Config{}
	if path := cmp.Or(f.caFile, os.Getenv(envCAFile)); path != "" {
		authorities, err := smallfile.Read(path, maxPEMMebibytes)
		if err != nil {
			return nil, fmt.Errorf("the CA file: %w", err)
		}
		trust.RootCAs = x509.NewCertPool()
		if !trust.RootCAs.AppendCertsFromPEM(authorities) {
			return nil, fmt.Errorf("the CA file %s has no certificate in PEM", path)
		}
	}
	certPath, keyPath := cmp.Or(f.certFile, os.Getenv(envCertFile)), cmp.Or(f.keyFile, os.Getenv(envKeyFile))
	if certPath == "" && keyPath != "" {
		return nil, errors.New("a key file needs its certificate; give --cert-file too")
	}
	if certPath == "" {
		return trust, nil
	}
	certificate, certErr := smallfile.Read(certPath, maxPEMMebibytes)
	key, keyErr := smallfile.Read(cmp.Or(keyPath, certPath), maxPEMMebibytes)
	if err := cmp.Or(certErr, keyErr); err != nil {
		return nil, fmt.Errorf("the client certificate: %w", err)
	}
	pair, err := tls.X509KeyPair(certificate, key)
	if err != nil {
		return nil, fmt.Errorf("the client certificate %s: %w; give it in PEM, and its unencrypted key with --key-file", certPath, err)
	}
	trust.Certificates = []tls.Certificate{pair}
	return trust, nil
}
