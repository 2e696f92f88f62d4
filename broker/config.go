package broker

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"os"
	"regexp"
	"strconv"
	"strings"

	"github.com/millrace/millrace/broker/internal/settings"
)

const defaultListen = "127.0.0.1:9092"

var hostName = regexp.MustCompile(`^[a-zA-Z0-9._-]+$`)

// Config holds a broker's settings. docs/broker.md describes them.
type Config struct {
	// DataDir is the broker's own folder. The caller sees to it that no other process uses it.
	DataDir string
	// ID is the broker's id. DataDir keeps the first that it is started with, and refuses any other.
	ID int32
	// Listen is the host and port to bind; "" is 127.0.0.1:9092. Port 0 takes a free port.
	Listen string
	// Advertise is the host and port that clients are told to use. "" is the listen address, with the
	// host's name in place of a wildcard.
	Advertise string
	// SASL and TLS, where set, guard that main listener.
	SASL *SASL
	TLS  *TLS
	// Listeners are further ports for clients.
	Listeners []Listener
	// ACL is nil for a broker on which every client may do everything.
	ACL *ACL
	// MinFreeSpace is the free bytes below which produces are refused. Nil is 1 GiB, or a twentieth
	// of a smaller disk.
	MinFreeSpace *int64
	// Members holds the host and port of each broker's cluster port, by id. Without any, the broker is
	// a cluster of one, and has no such port.
	Members map[int32]string
	// ClusterListen is the cluster port to bind; "" is this broker's in Members.
	ClusterListen string
	// Secret is what the members have in common. It may be "" only if all are on loopback.
	Secret string
	// Properties are further settings, under Kafka's names.
	Properties map[string]string
	// Logger is slog's default if nil.
	Logger *slog.Logger
}

// Check reports every problem with the settings, and reads no file but those for TLS. The field is the
// setting's path in a broker block, such as "id", "config", "cluster.members" or "listener.NAME.tls.cert_file".
// Start refuses any problem that is not a warning.
func (c Config) Check(problem func(field, message string, warning bool)) {
	if c.ID < 0 {
		problem("id", fmt.Sprintf("a broker's id must be 0 or more, not %d", c.ID), false)
	}
	c.checkAccess(problem)
	if c.MinFreeSpace != nil && *c.MinFreeSpace < 0 {
		problem("min_free_space", fmt.Sprintf("the free space to keep must be 0 or more, not %d", *c.MinFreeSpace), false)
	}
	c.checkCluster(problem)
	_, problems := settings.ParseBroker(c.Properties)
	for _, p := range problems {
		problem("config", p.Message, p.Warning)
	}
}

// refusals returns what Check finds, but for the warnings, which are the caller's to show.
func (c Config) refusals() error {
	var errs []error
	if c.DataDir == "" {
		errs = append(errs, errors.New("the broker needs a data directory"))
	}
	c.Check(func(field, message string, warning bool) {
		if !warning {
			errs = append(errs, fmt.Errorf("%s: %s", field, message))
		}
	})
	return errors.Join(errs...)
}

func (c Config) listen() string { return cmp.Or(c.Listen, defaultListen) }

// advertised returns the address that clients are told, once the listener has its port.
func (l Listener) advertised(boundPort int) (address, error) {
	if l.Advertise != "" {
		return parseAddress(l.Advertise)
	}
	a, err := parseAddress(l.Listen)
	if a.port = boundPort; err == nil && a.isWildcard() {
		if a.host, err = os.Hostname(); err != nil {
			err = fmt.Errorf("find the host's name: %w; set advertise", err)
		}
	}
	return a, err
}

func checkAdvertise(text string) error {
	if text == "" {
		return nil
	}
	a, err := parseAddress(text)
	if err == nil && (a.isWildcard() || a.port == 0) {
		return fmt.Errorf("clients cannot dial %q; name a host and a port that they reach", text)
	}
	return err
}

type address struct {
	host string
	port int
}

func parseAddress(text string) (address, error) {
	if _, bare, ok := strings.Cut(text, "://"); ok {
		return address{}, fmt.Errorf("%q names a protocol; write %q", text, bare)
	}
	host, portText, err := net.SplitHostPort(text)
	if err != nil {
		return address{}, fmt.Errorf("%q is not a host and a port, such as %q", text, defaultListen)
	}
	port, err := strconv.ParseUint(portText, 10, 16)
	if err != nil {
		return address{}, fmt.Errorf("the port of %q must be a number from 0 to 65535", text)
	}
	if _, err := netip.ParseAddr(host); err != nil && host != "" && (len(host) > 253 || !hostName.MatchString(host) || strings.Trim(host, "0123456789.") == "") {
		return address{}, fmt.Errorf("%q is neither a host name nor an IP address", host)
	}
	return address{host, int(port)}, nil
}

func (a address) String() string { return net.JoinHostPort(a.host, strconv.Itoa(a.port)) }

func (a address) isWildcard() bool { return a.host == "" || net.ParseIP(a.host).IsUnspecified() }

func (a address) isLoopback() bool {
	return strings.EqualFold(a.host, "localhost") || net.ParseIP(a.host).IsLoopback()
}
