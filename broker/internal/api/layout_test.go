package api

import (
	"errors"
	"reflect"
	"testing"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// populate gives each array two elements, and each other field a value.
func populate(v reflect.Value) {
	switch v.Kind() {
	case reflect.Struct:
		if tags, ok := v.Addr().Interface().(*kmsg.Tags); ok {
			tags.Set(99, []byte("tag"))
			return
		}
		for _, field := range v.Fields() {
			populate(field)
		}
	case reflect.Pointer:
		v.Set(reflect.ValueOf(new("some text")))
	case reflect.String:
		v.SetString("text")
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 2, 2))
		populate(v.Index(0))
		populate(v.Index(1))
	case reflect.Int8, reflect.Int16, reflect.Int32, reflect.Int64:
		v.SetInt(0x55)
	}
}

func TestTheLayoutOfEveryServedVersionSpansItsEncoding(t *testing.T) {
	for _, e := range endpoints() {
		for version := e.min; version <= e.max; version++ {
			body := e.key.Request()
			populate(reflect.ValueOf(body).Elem())
			body.SetVersion(version)
			w := walker{Reader: kbin.Reader{Src: body.AppendTo(nil)}, flexible: body.IsFlexible()}
			if w.walk(layoutOf(&request{key: e.key, version: version})); !w.Ok() || len(w.Src) > 0 {
				t.Errorf("%s version %d: %d bytes are left, %v", e.key.Name(), version, len(w.Src), w.Complete())
			}
		}
	}
}

func TestAStringThatNoNameNeedsIsRefused(t *testing.T) {
	for _, size := range []int{maxStringBytes, maxStringBytes + 1} {
		body := kmsg.HeartbeatRequest{Version: 4, Group: string(make([]byte, size))}
		r := request{key: kmsg.Heartbeat, version: 4, flexible: true, body: body.AppendTo(nil)}
		if _, err := r.weigh(); (err != nil) != (size > maxStringBytes) {
			t.Errorf("%d bytes: %v", size, err)
		}
	}
}

func TestEntriesAreCountedBeforeRoomIsMadeForThem(t *testing.T) {
	weigh := func(body kmsg.Request) error {
		_, err := (&request{key: kmsg.Key(body.Key()), version: body.GetVersion(), flexible: body.IsFlexible(), body: body.AppendTo(nil)}).weigh()
		return err
	}
	for count, want := range map[int]error{maxEntries: nil, maxEntries + 1: errTooManyEntries} {
		for _, body := range []kmsg.Request{
			&kmsg.JoinGroupRequest{Version: 9, Protocols: make([]kmsg.JoinGroupRequestProtocol, count)},
			&kmsg.FetchRequest{Version: 7, ForgottenTopics: []kmsg.FetchRequestForgottenTopic{{Partitions: make([]int32, count-1)}}},
			&kmsg.ProduceRequest{Version: 9, Topics: make([]kmsg.ProduceRequestTopic, count)},
			&kmsg.CreatePartitionsRequest{Topics: []kmsg.CreatePartitionsRequestTopic{{
				Assignment: append(make([]kmsg.CreatePartitionsRequestTopicAssignment, count-2), kmsg.CreatePartitionsRequestTopicAssignment{Replicas: []int32{1, 2, 3}}),
			}}},
		} {
			if err := weigh(body); !errors.Is(err, want) {
				t.Errorf("%T with %d entries: %v", body, count, err)
			}
		}
	}
}
