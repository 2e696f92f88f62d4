package broker_test

import (
	"encoding/binary"
	"errors"
	"io"
	"log/slog"
	"net"
	"os"
	"reflect"
	"runtime/metrics"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/broker"
	"github.com/millrace/millrace/internal/mangle"
)

const (
	fuzzLogin = "\x00user\x00secret"
	// inputsPerBroker keeps what earlier inputs have made or broken from mattering for long.
	inputsPerBroker = 300
	// maxFuzzAllocation leaves room for the decompression of two batches.
	maxFuzzAllocation = 512 << 20
)

// FuzzRequests sends two frames and hangs up. The broker must answer in whole frames, close the
// connection, allocate within bounds and go on serving.
func FuzzRequests(f *testing.F) {
	dir, inputs := mangle.TempDir(f), 0
	b := startFuzzed(f, dir)
	f.Cleanup(func() { must(f, b.Close()) })
	for _, api := range dial(f, b.Addr()).ask(&kmsg.ApiVersionsRequest{}).(*kmsg.ApiVersionsResponse).ApiKeys {
		oldest, newest := plausible(api.ApiKey, api.MinVersion), plausible(api.ApiKey, api.MaxVersion)
		if f.Add(true, oldest, newest); mayWait(oldest) {
			f.Add(true, newest, oldest)
		}
	}
	f.Add(true, plausible(kmsg.Produce.Int16(), 9), plausible(kmsg.Fetch.Int16(), 12))
	f.Add(false, plausible(kmsg.ApiVersions.Int16(), 3), plausible(kmsg.Metadata.Int16(), 12))
	for mechanism, token := range map[string]string{"PLAIN": fuzzLogin, "SCRAM-SHA-256": "n,,n=user,r=nonce"} {
		f.Add(false, frameOf(&kmsg.SASLHandshakeRequest{Mechanism: mechanism}), []byte(token))
		f.Add(false, frameOf(&kmsg.SASLHandshakeRequest{Version: 1, Mechanism: mechanism}), frameOf(&kmsg.SASLAuthenticateRequest{Version: 2, SASLAuthBytes: []byte(token)}))
	}
	f.Fuzz(func(t *testing.T, loggedIn bool, first, second []byte) {
		mangle.Watch(t)
		if inputs++; inputs%inputsPerBroker == 0 {
			must(t, errors.Join(b.Close(), os.RemoveAll(dir)))
			b = startFuzzed(t, dir)
		}
		good, c, before := dialAsUser(t, b), dial(t, b.Addr()), allocatedBytes()
		if loggedIn {
			c.logInAsUser()
		}
		for _, frame := range [][]byte{first, second} {
			_, _ = c.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(frame))), frame...)) // it may be closed already
			if mayWait(frame) {
				break
			}
		}
		_ = c.Conn.(*net.TCPConn).CloseWrite()
		must(t, c.SetReadDeadline(time.Now().Add(patience)))
		replies, err := io.ReadAll(c)
		equal(t, "the connection stays open", os.IsTimeout(err), false)
		for count := 1; len(replies) > 0 && err == nil; count++ {
			if count > 2 || len(replies) < 4 || int(binary.BigEndian.Uint32(replies)) > len(replies)-4 {
				t.Fatalf("reply %d is %.100x", count, replies)
			}
			replies = replies[4+binary.BigEndian.Uint32(replies):]
		}
		if grown := allocatedBytes() - before; grown > maxFuzzAllocation {
			t.Fatalf("%d bytes made the broker allocate %d", len(first)+len(second), grown)
		}
		equal(t, "the brokers", len(good.ask(&kmsg.MetadataRequest{Version: 12, Topics: []kmsg.MetadataRequestTopic{}}).(*kmsg.MetadataResponse).Brokers), 1)
	})
}

// mayWait reports whether a request may rightly take longer than the fuzzer allows. The broker sees that
// its client has hung up only if no other request follows it.
func mayWait(frame []byte) bool {
	return len(frame) >= 2 && slices.Contains([]kmsg.Key{kmsg.Fetch, kmsg.JoinGroup, kmsg.SyncGroup}, kmsg.Key(binary.BigEndian.Uint16(frame)))
}

// startFuzzed returns a broker with the topic, the group and the transactional id that the seeds name.
func startFuzzed(t testing.TB, dir string) *broker.Broker {
	config := newConfig(t, "offsets.topic.num.partitions=1", "transaction.state.log.num.partitions=1")
	config.DataDir, config.Logger = dir, slog.New(slog.DiscardHandler)
	config.SASL, config.ACL = &broker.SASL{Users: map[string]string{"user": "secret"}}, &broker.ACL{AllowIfNoACL: true}
	b, err := broker.Start(config)
	must(t, err)
	c := dialAsUser(t, b)
	c.create("t")
	c.produce("t", batch("a", "b"))
	c.findCoordinator("g")
	c.findTransactions("g")
	return b
}

func dialAsUser(t testing.TB, b *broker.Broker) *conn {
	c := dial(t, b.Addr())
	must(t, c.Conn.(*net.TCPConn).SetLinger(0)) // or the ports would run out
	c.logInAsUser()
	return c
}

func (c *conn) logInAsUser() {
	c.ask(&kmsg.SASLHandshakeRequest{Version: 1, Mechanism: "PLAIN"})
	resp := c.ask(&kmsg.SASLAuthenticateRequest{Version: 2, SASLAuthBytes: []byte(fuzzLogin)})
	equal(c.t, "the login's error code", resp.(*kmsg.SASLAuthenticateResponse).ErrorCode, 0)
}

func allocatedBytes() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

func frameOf(req kmsg.Request) []byte {
	return kmsg.NewRequestFormatter().AppendRequest(nil, req, 1)[4:]
}

// plausible returns a request with one element in each array, and likely values.
func plausible(key, version int16) []byte {
	req := kmsg.RequestForKey(key)
	fill(reflect.ValueOf(req).Elem(), "")
	req.SetVersion(version)
	return frameOf(req)
}

var likely = map[string]any{
	"Group": "g", "Groups": "g", "TransactionalID": "g", "TransactionalIDs": "g", "MemberID": "", "Name": "retention.ms", "Value": "1000000",
	"Principal": "User:other", "Host": "*", "Mechanism": 1, "Iterations": 4096, "Acks": -1, "NumPartitions": 1, "ReplicationFactor": 1,
	"Count": 2, "Replicas": 1, "ResourceType": 2, "ResourcePatternType": 3, "Operation": 3, "PermissionType": 3, "Generation": -1,
}

func fill(v reflect.Value, name string) {
	if d, ok := v.Addr().Interface().(interface{ Default() }); ok {
		d.Default()
	}
	switch number, isNumber := likely[name].(int); {
	case v.Kind() == reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() && field.Name != "InstanceID" {
				fill(value, field.Name)
			}
		}
	case v.Kind() == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem(), name)
	case v.Type() == reflect.TypeFor[[]byte]():
		v.SetBytes(batch("c").Bytes())
	case v.Kind() == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0), name)
	case v.Kind() == reflect.String:
		text, known := likely[name].(string)
		if !known {
			text = "t"
		}
		v.SetString(text)
	case v.CanInt() && isNumber:
		v.SetInt(int64(number))
	case v.CanInt() && (strings.HasSuffix(name, "Millis") || strings.HasSuffix(name, "MaxBytes")):
		v.SetInt(10_000)
	}
}
