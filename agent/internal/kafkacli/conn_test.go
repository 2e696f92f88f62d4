package kafkacli

import (
	"context"
	"errors"
	"net"
	"testing"
	"testing/synctest"

	"github.com/millrace/millrace/broker"
	"github.com/millrace/millrace/internal/kafkaclient/guardtest"
)

// dialling returns a Target of one server, and the count of its attempts to connect.
func dialling(dial func(ctx context.Context, attempt int) (net.Conn, error)) (Target, *int) {
	attempts := 0
	target := Bundled(func(ctx context.Context, _ string) (net.Conn, error) {
		attempts++
		return dial(ctx, attempts)
	})
	target.servers = []string{"server:9092"}
	return target, &attempts
}

var errRefused = errors.New("connection refused")

func TestAFirstConnectionIsTriedAgain(t *testing.T) {
	t.Parallel()
	late := guardtest.Start(t, broker.Config{})
	target, _ := dialling(func(ctx context.Context, attempt int) (net.Conn, error) {
		if attempt < 3 {
			return nil, errRefused
		}
		return late.Dial(ctx, late.Addr())
	})
	conn, err := target.DialAny(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	conn.Close()
}

func TestAFirstConnectionIsNotTriedForEver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		refusing, attempts := dialling(func(context.Context, int) (net.Conn, error) { return nil, errRefused })
		if _, err := refusing.DialAny(t.Context()); !errors.Is(err, errRefused) || *attempts != 4 {
			t.Errorf("a server that refuses: %v after %d attempts", err, *attempts)
		}
		silent, attempts := dialling(func(ctx context.Context, _ int) (net.Conn, error) {
			<-ctx.Done()
			return nil, ctx.Err()
		})
		if _, err := silent.DialAny(t.Context()); err == nil || *attempts != 1 {
			t.Errorf("a silent server: %v after %d attempts", err, *attempts)
		}
	})
}
