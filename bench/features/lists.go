package main

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/netip"
	"strings"
)

// clients holds every address that the load comes from.
var clients = netip.MustParsePrefix("10.0.0.0/17")

// ranges returns n ranges that spare the clients. As in published block lists, they are
// scattered, of mixed sizes, and mostly IPv4.
func ranges(n int) (list []string) {
	random := rand.NewChaCha8([32]byte{})
	for len(list) < n {
		var raw [16]byte
		_, _ = random.Read(raw[:]) // it never fails
		network := netip.PrefixFrom(netip.AddrFrom4([4]byte(raw[:4])), 20+int(raw[4])%13)
		if len(list)%10 == 0 {
			raw[0] = 0x2a
			network = netip.PrefixFrom(netip.AddrFrom16(raw), 32+int(raw[15])%33)
		}
		if !network.Overlaps(clients) && !network.Addr().IsLoopback() {
			list = append(list, network.Masked().String())
		}
	}
	return list
}

const adminToken = "a-token-for-the-benchmark"

// addControls makes n bans and overrides, half of each. No caller is banned, and every caller has an override.
func addControls(admin string, n int) error {
	for i, network := range ranges(n / 2) {
		if i%2 == 0 {
			network = fmt.Sprint("user:banned", i)
		}
		if err := post(admin, "bans/add", fmt.Sprintf(`{"target":%q,"for":"1h"}`, network)); err != nil {
			return err
		}
		if err := post(admin, "overrides/set", fmt.Sprintf(`{"limit":"quota","key":"user%d","rate":"20000000/month","for":"1h"}`, i)); err != nil {
			return err
		}
	}
	return nil
}

func post(admin, path, call string) error {
	request, err := http.NewRequest(http.MethodPost, "http://"+admin+"/v1/"+path, strings.NewReader(call))
	if err != nil {
		return err
	}
	request.Header = http.Header{"Authorization": {"Bearer " + adminToken}, "Content-Type": {"application/json"}}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s %s: %s", path, call, answer)
	}
	return err
}
