// Package users does the work of `agent users`: the SCRAM credentials that a cluster stores.
package users

import (
	"context"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"crypto/sha512"
	"errors"
	"fmt"
	"hash"
	"io"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/agent/internal/kafkacli"
	"github.com/millrace/millrace/agent/internal/shown"
)

// iterations is what Kafka's manual sets; brokers take from 4096 to 16384.
const iterations = 8192

// mechanisms have their numbers in the protocol. Kafka alters a user only once in a request, so each gets its own.
var mechanisms = []struct {
	number int8
	name   string
	hash   func() hash.Hash
}{{1, "SCRAM-SHA-256", sha256.New}, {2, "SCRAM-SHA-512", sha512.New}}

type user struct {
	Name       string   `json:"name"`
	Mechanisms []string `json:"mechanisms"`
}

// List prints the users, sorted.
func List(ctx context.Context, conn kmsg.Requestor, out io.Writer, asJSON bool) error {
	all, err := describe(ctx, conn, nil)
	if err != nil {
		return fmt.Errorf("list users: %w", err)
	}
	if asJSON {
		return shown.PrintJSON(out, all)
	}
	for _, u := range all {
		if _, err := fmt.Fprintf(out, "%s\t%s\n", shown.Line(u.Name), strings.Join(u.Mechanisms, ",")); err != nil {
			return err
		}
	}
	return nil
}

func describe(ctx context.Context, conn kmsg.Requestor, only []kmsg.DescribeUserSCRAMCredentialsRequestUser) ([]user, error) {
	response, err := (&kmsg.DescribeUserSCRAMCredentialsRequest{Users: only}).RequestWith(ctx, conn)
	if err != nil {
		return nil, err
	}
	all, err := []user{}, kafkacli.Refusal(response.ErrorCode, response.ErrorMessage, "Describe")
	for _, result := range response.Results {
		if err != nil || result.ErrorCode == kerr.ResourceNotFound.Code {
			continue
		}
		u := user{Name: result.User}
		for _, m := range mechanisms {
			if slices.ContainsFunc(result.CredentialInfos, func(c kmsg.DescribeUserSCRAMCredentialsResponseResultCredentialInfo) bool {
				return c.Mechanism == m.number
			}) {
				u.Mechanisms = append(u.Mechanisms, m.name)
			}
		}
		all, err = append(all, u), kafkacli.Refusal(result.ErrorCode, result.ErrorMessage, "Describe")
	}
	slices.SortFunc(all, func(a, b user) int { return strings.Compare(a.Name, b.Name) })
	return all, err
}

// IsMissing reports whether the cluster says that it stores no such user.
func IsMissing(ctx context.Context, conn kmsg.Requestor, name string) bool {
	found, err := describe(ctx, conn, []kmsg.DescribeUserSCRAMCredentialsRequestUser{{Name: name}})
	return err == nil && len(found) == 0
}

// Set gives a user the password under both mechanisms, so that no old one stays valid. The brokers get it only salted.
func Set(ctx context.Context, conn kmsg.Requestor, out io.Writer, name, password string) error {
	for i, m := range mechanisms {
		salt := []byte(rand.Text())
		salted, err := pbkdf2.Key(m.hash, password, salt, iterations, m.hash().Size())
		if err == nil {
			err = alter(ctx, conn, &kmsg.AlterUserSCRAMCredentialsRequest{Upsertions: []kmsg.AlterUserSCRAMCredentialsRequestUpsertion{
				{Name: name, Mechanism: m.number, Iterations: iterations, Salt: salt, SaltedPassword: salted},
			}})
		}
		if err != nil && i > 0 {
			return fmt.Errorf("the password of %q is set for %s alone, so run this again: %w", name, mechanisms[0].name, err)
		} else if err != nil {
			return fmt.Errorf("set the password of %q: %w", name, err)
		}
	}
	_, err := fmt.Fprintf(out, "Set the password of user %s.\n", shown.Line(name))
	return err
}

// Delete removes all of a user's credentials.
func Delete(ctx context.Context, conn kmsg.Requestor, out io.Writer, name string) error {
	found, err := describe(ctx, conn, []kmsg.DescribeUserSCRAMCredentialsRequestUser{{Name: name}})
	if err == nil && len(found) == 0 {
		err = errors.New("the cluster stores no such user; one in a broker's own settings is removed there")
	}
	for _, m := range mechanisms {
		if err == nil && slices.Contains(found[0].Mechanisms, m.name) {
			err = alter(ctx, conn, &kmsg.AlterUserSCRAMCredentialsRequest{
				Deletions: []kmsg.AlterUserSCRAMCredentialsRequestDeletion{{Name: name, Mechanism: m.number}},
			})
		}
	}
	if err != nil {
		return fmt.Errorf("delete user %q: %w", name, err)
	}
	_, err = fmt.Fprintf(out, "Deleted user %s.\n", shown.Line(name))
	return err
}

func alter(ctx context.Context, conn kmsg.Requestor, request *kmsg.AlterUserSCRAMCredentialsRequest) error {
	response, err := request.RequestWith(ctx, conn)
	if err != nil {
		return err
	}
	if len(response.Results) != 1 {
		return errors.New("the broker's answer is incomplete")
	}
	return kafkacli.Refusal(response.Results[0].ErrorCode, response.Results[0].ErrorMessage, "Alter")
}
