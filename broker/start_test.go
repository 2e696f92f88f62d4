package broker_test

import (
	"bytes"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/broker"
	"github.com/millrace/millrace/broker/internal/envelope"
)

func problems(config broker.Config) (all []string) {
	config.Check(func(field, message string, warning bool) {
		all = append(all, fmt.Sprintf("%s warning=%t: %s", field, warning, message))
	})
	return all
}

func TestCheckExplainsEachProblem(t *testing.T) {
	property := func(name, value string) broker.Config {
		return broker.Config{Properties: map[string]string{name: value}}
	}
	members := func(addrs ...string) broker.Config {
		config := broker.Config{Members: map[int32]string{}}
		for id, addr := range addrs {
			config.Members[int32(id)] = addr
		}
		return config
	}
	for want, config := range map[string]broker.Config{
		`cluster.members warning=false: this broker's id is 4, and members lists [1]`: {ID: 4, Members: map[int32]string{1: "localhost:1"}},
		`broker 1: "9193" is not a host and a port`:                                   members("localhost:1", "9193", "localhost:3"),
		`broker 0: the others cannot dial "0.0.0.0:1"`:                                members("0.0.0.0:1"),
		`brokers 0 and 1 both have the address`:                                       members("localhost:1", "localhost:1", "localhost:3"),
		`is where this broker listens for clients`:                                    members("127.0.0.1:9092"),
		`cluster.secret warning=false: a cluster that reaches beyond loopback`:        members("localhost:1", "far.example:1", "localhost:3"),
		`cluster.members warning=true: a cluster of two`:                              members("localhost:1", "localhost:2"),
		`must name folders of which none is in another`:                               property("log.dirs", "/a,/a/b/"),
		`id warning=false: a broker's id must be 0 or more`:                           {ID: -1},
		`listen warning=false: "9092" is not a host and a port`:                       {Listen: "9092"},
		`must be a number from 0 to 65535`:                                            {Listen: "localhost:99999"},
		`names a protocol; write "h:1"`:                                               {Listen: "PLAINTEXT://h:1"},
		`"1.2.3.999" is neither`:                                                      {Listen: "1.2.3.999:1"},
		`listen warning=true: the broker listens on :9092 with no auth`:               {Listen: ":9092"},
		`advertise warning=false: clients cannot dial "0.0.0.0:9092"`:                 {Advertise: "0.0.0.0:9092"},
		`min_free_space warning=false`:                                                {MinFreeSpace: new(int64(-1))},
		`false: unknown property "num.partition"; did you mean "num.partitions"?`:     property("num.partition", "1"),
		`"0" is no value for num.partitions, which must be a whole number from 1`:     property("num.partitions", "0"),
		`"1d" is no value for log.retention.hours`:                                    property("log.retention.hours", "1d"),
		`which must be "true" or "false"`:                                             property("delete.topic.enable", "yes"),
		`false: listeners has its own spelling here: set listen`:                      property("listeners", "x"),
		`the broker's default for it is "log.retention.ms"`:                           property("retention.ms", "1"),
		`false: sasl.enabled.mechanisms has its own spelling here: add a sasl block`:  property("sasl.enabled.mechanisms", "PLAIN"),
		`listen warning=true: PLAIN passwords reach :9092 unencrypted`:                {Listen: ":9092", SASL: &broker.SASL{}},
		`sasl.mechanisms warning=false: mechanisms lists one or more of`:              {SASL: &broker.SASL{Mechanisms: []string{"plain", "GSSAPI"}}},
		`sasl.users warning=false: the password of "a" must have 1 to`:                {SASL: &broker.SASL{Users: map[string]string{"a": "\r\n"}}},
		`sasl.users warning=false: "*": a user's name`:                                {SASL: &broker.SASL{Users: map[string]string{"*": "p"}}},
		`tls.cert_file warning=false: load the certificate`:                           {TLS: &broker.TLS{CertFile: "missing.pem"}},
		`acl warning=true: no listener has a sasl block`:                              {ACL: &broker.ACL{SuperUsers: []string{"a"}}},
		`acl warning=true: without super_users`:                                       {SASL: &broker.SASL{}, ACL: &broker.ACL{}},
		`"a;User:b" is not one user's name`:                                           {SASL: &broker.SASL{}, ACL: &broker.ACL{SuperUsers: []string{"User:a;User:b"}}},
		`listener.b.listen warning=false: the broker already listens on`:              {Listeners: []broker.Listener{{Name: "b", Listen: "127.0.0.1:9092"}}},
		`listener.b.listen warning=true: the broker listens on :1 with no`:            {SASL: &broker.SASL{}, Listeners: []broker.Listener{{Name: "b", Listen: ":1"}}},
		`"" cannot name a listener`:                                                   {Listeners: []broker.Listener{{Listen: "localhost:1"}}},
		`cluster.secret warning=true: without a secret, any program`:                  {ID: 1, SASL: &broker.SASL{}, Members: map[int32]string{1: "localhost:1"}},
		`config warning=true: zookeeper.connect has no effect: the broker has its`:    property("zookeeper.connect", "x"),
	} {
		if got := problems(config); len(got) != 1 || !strings.Contains(got[0], want) {
			t.Errorf("got %q, want one problem with %q", got, want)
		}
	}
	equal(t, "the problems of the defaults", len(problems(broker.Config{Listen: "[::1]:0"})), 0)
	equal(t, "the problems found at once", len(problems(broker.Config{ID: -1, Listen: "x", Properties: map[string]string{"a": "", "b": ""}})), 4)
}

func expectRefusal(t *testing.T, config broker.Config, want string) {
	t.Helper()
	b, err := broker.Start(config)
	if err == nil {
		must(t, b.Close())
	}
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Fatalf("Start returned %v, want an error with %q", err, want)
	}
}

func TestStartNamesAPortThatIsTaken(t *testing.T) {
	config := newConfig(t)
	config.Listen = start(t).broker.Addr()
	expectRefusal(t, config, "another program listens on "+config.Listen)
	equal(t, "the files made", len(files(t, config, "*")), 0)
}

func TestClientsAreToldTheAdvertisedAddress(t *testing.T) {
	config := newConfig(t, "broker.rack=r1")
	config.ID, config.Advertise = 0, "logs.example:19092"
	resp := startWith(t, config).ask(&kmsg.MetadataRequest{Version: 12}).(*kmsg.MetadataResponse)
	b := resp.Brokers[0]
	equal(t, "the broker and the controller", fmt.Sprintln(b.NodeID, b.Host, b.Port, *b.Rack, resp.ControllerID), "0 logs.example 19092 r1 0\n")
}

// contents also checks that the files are private.
func contents(t *testing.T, dir string) map[string]string {
	all := map[string]string{}
	must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		must(t, err)
		info, err := entry.Info()
		must(t, err)
		equal(t, "the access of others to "+path, path != dir && info.Mode()&0o077 != 0, false)
		data, _ := os.ReadFile(path) // a folder has none
		all[path] = string(data)
		return nil
	}))
	return all
}

func rewrite(t *testing.T, path string, change func([]byte) []byte) {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	must(t, os.WriteFile(path, change(data), 0o600))
}

func TestStartRefusesDataThatItCannotTrustAndLeavesItAlone(t *testing.T) {
	in := func(config *broker.Config, name string) string { return filepath.Join(config.DataDir, name) }
	for want, spoil := range map[string]func(*broker.Config){
		"holds the data of broker 1, not of broker 2": func(c *broker.Config) { c.ID = 2 },
		"but no identity.json":                        func(c *broker.Config) { must(t, os.Remove(in(c, "identity.json"))) },
		"raft.db is missing":                          func(c *broker.Config) { must(t, os.RemoveAll(in(c, "controller"))) },
		"was written by a newer release": func(c *broker.Config) {
			rewrite(t, in(c, "identity.json"), func(data []byte) []byte {
				return bytes.Replace(data, []byte(`"version": 2`), []byte(`"version": 3`), 1)
			})
		},
		"snapshot: a newer release wrote it": func(c *broker.Config) {
			rewrite(t, in(c, "controller/snapshot"), envelope.Format{Magic: "MRSN", Version: 5}.Wrap)
		},
	} {
		r := start(t)
		r.create("t")
		r.produce("t", batch("a"))
		must(t, r.broker.Close())
		spoil(&r.config)
		before := contents(t, r.config.DataDir)
		expectRefusal(t, r.config, want)
		equal(t, want+": the files are unchanged", maps.Equal(contents(t, r.config.DataDir), before), true)
	}
}

func TestDamagedMetadataIsNeverActedOn(t *testing.T) {
	r := start(t)
	r.create("precious")
	r.produce("precious", batch("a"))
	rename := func(data []byte) []byte { return bytes.ReplaceAll(data, []byte("precious"), []byte("Precious")) }

	killed := r.crashImage()
	rewrite(t, files(t, killed, "controller/raft.db")[0], rename)
	expectRefusal(t, killed, "checksum")

	must(t, r.broker.Close())
	rewrite(t, files(t, r.config, "controller/snapshot")[0], rename)
	r.restart().expectLog("precious", "0:a") // the Raft log still has it all
}
