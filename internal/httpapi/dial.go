package httpapi

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"syscall"
)

// LinkLocalSetting is the worker's setting behind [Config.AllowsLinkLocal].
const LinkLocalSetting = "http.link.local.enable"

var errLinkLocal = errors.New("that is a link-local or metadata address, where a cloud hands out the machine's credentials; " +
	"if it is meant, set " + LinkLocalSetting + "=true in the worker's file")

// A dialer connects to a host. It calls check with each address that the name resolves to, just before it tries that address.
// So a name that resolves differently the next time cannot get round the check.
type dialer func(ctx context.Context, network, host string, check func(address string) error) (net.Conn, error)

func dialChecked(ctx context.Context, network, host string, check func(address string) error) (net.Conn, error) {
	d := net.Dialer{Control: func(_, address string, _ syscall.RawConn) error { return check(address) }}
	return d.DialContext(ctx, network, host)
}

var (
	// nat64 holds an IPv4 address in its last four bytes.
	nat64 = netip.MustParsePrefix("64:ff9b::/96")
	// otherMetadata are the metadata services that are not link-local: Amazon's and Google's over IPv6, and Alibaba's.
	otherMetadata = []netip.Addr{netip.MustParseAddr("fd00:ec2::254"), netip.MustParseAddr("fd20:ce::254"), netip.MustParseAddr("100.100.100.200")}
)

func isLinkLocal(ip netip.Addr) bool {
	ip = ip.WithZone("").Unmap()
	if nat64.Contains(ip) {
		ip = netip.AddrFrom4([4]byte(ip.AsSlice()[12:]))
	}
	return ip.IsLinkLocalUnicast() || ip.IsLinkLocalMulticast() || slices.Contains(otherMetadata, ip)
}

func (c *Config) checkAddress(address string) error {
	to, err := netip.ParseAddrPort(address)
	if err != nil {
		return fmt.Errorf("the address %s cannot be checked: %w", address, err)
	}
	return c.checkIP(to.Addr())
}

func (c *Config) checkIP(ip netip.Addr) error {
	if isLinkLocal(ip) && !c.AllowsLinkLocal {
		return fmt.Errorf("%v is refused: %w", ip, errLinkLocal)
	}
	return nil
}
