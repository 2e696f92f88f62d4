package event

import (
	"bytes"
	"errors"
	"maps"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestEditsGiveWhatAModelOfMapsDoes(t *testing.T) {
	type model struct {
		body     string
		unixNano int64
		headers  map[string]string
		set      map[string]string
		dropped  bool
	}
	name, text := rapid.SampledFrom([]string{"a", "b", "c"}), rapid.StringN(0, 3, -1)
	var edits Edits // reused, as the pipeline does
	rapid.Check(t, func(t *rapid.T) {
		b, shared := New("stream"), rapid.MapOf(name, text).Draw(t, "shared")
		for name, value := range shared {
			b.SetHeader(Header{Name: name, Value: value})
		}
		events := make([]model, rapid.IntRange(1, 4).Draw(t, "events"))
		for i := range events {
			events[i] = model{body: text.Draw(t, "body"), headers: maps.Clone(shared), set: map[string]string{}}
			var own []Header
			for name, value := range rapid.MapOf(name, text).Draw(t, "own") {
				own, events[i].headers[name] = append(own, Header{Name: name, Value: value}), value
			}
			b.Append([]byte(events[i].body), time.Unix(0, 0), Range{int64(i), int64(i + 1)}, own...)
		}
		before, _ := b.AppendBinary(nil)
		edits.Reset(b)
		setForAll := map[string]string{}
		for range rapid.IntRange(0, 8).Draw(t, "edits") {
			i, name, text := rapid.IntRange(0, len(events)-1).Draw(t, "i"), name.Draw(t, "name"), text.Draw(t, "text")
			switch e := &events[i]; rapid.IntRange(0, 6).Draw(t, "edit") {
			case 0:
				edits.Drop(i)
				e.dropped = true
			case 1:
				edits.Fail(i, errors.ErrUnsupported)
				e.dropped = true
			case 2:
				edits.SetBody(i, []byte(text))
				e.body = text
			case 3:
				e.unixNano++
				edits.SetTime(i, time.Unix(0, e.unixNano))
			case 4:
				edits.SetHeader(i, name, []byte(text))
				e.set[name] = text
			case 5:
				edits.SetSharedHeader(name, []byte(text))
				setForAll[name] = text
			case 6:
				edits.RemoveHeaders(func(other string) bool { return other == name })
				for _, e := range events {
					delete(e.headers, name)
				}
			}
		}
		got, at := edits.Apply(), 0
		for i, want := range events {
			if kept, _ := edits.Outcome(i); kept == want.dropped {
				t.Fatalf("event %d: kept is %v", i, kept)
			} else if !kept {
				continue
			}
			maps.Copy(want.headers, setForAll)
			maps.Copy(want.headers, want.set)
			headers := slices.DeleteFunc(got.AppendHeaders(nil, at), func(h Header) bool { return h.Name == offsetHeader })
			for _, h := range headers {
				_, forOne := want.set[h.Name]
				_, forAll := setForAll[h.Name]
				if value, has := want.headers[h.Name]; !has || value != h.Value || h.Forward != (forOne || forAll) {
					t.Fatalf("event %d has %+v, want %v", i, h, want.headers)
				}
			}
			if len(headers) != len(want.headers) || string(got.Body(at)) != want.body ||
				got.Time(at).UnixNano() != want.unixNano || got.Range(at) != b.Range(i) {
				t.Fatalf("event %d is %q, %v, %v at %v; want %+v", i, got.Body(at), headers, got.Time(at), got.Range(at), want)
			}
			at++
		}
		if after, _ := b.AppendBinary(nil); got.Len() != at || got.Stream() != "stream" || !bytes.Equal(before, after) {
			t.Fatalf("%d events of stream %q, want %d; or the first batch has changed", got.Len(), got.Stream(), at)
		}
	})
}

func TestAHeaderNamedKeyLeavesTheRecordsKey(t *testing.T) {
	b := New("")
	b.Append(nil, time.Now(), Range{}, Header{Name: KeyHeader, Value: "record"})
	var edits Edits
	edits.Reset(b)
	edits.SetSharedHeader(KeyHeader, []byte("header"))
	got := edits.Apply()
	key, _ := got.Key(0)
	if header, _ := got.Header(0, KeyHeader); key != "record" || header != "header" {
		t.Errorf("the key is %q, and the header %q", key, header)
	}
}

func TestEventsFailOnceTheEditsOfABatchAreTooLarge(t *testing.T) {
	b := New("")
	b.Append(nil, time.Now(), Range{})
	b.Append(nil, time.Now(), Range{})
	var edits Edits
	edits.Reset(b)
	edits.SetBody(0, []byte("x"))
	edits.SetBody(1, make([]byte, maxEditBytes))
	if _, err := edits.Outcome(1); !errors.Is(err, errEditsTooLarge) || edits.Apply().Size() != 1 {
		t.Errorf("got %v", err)
	}
}
