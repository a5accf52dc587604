# Packages, the SD card image, and the tests that boot them in QEMU. docs/installing.md explains them.
ARCHES := arm64 armhf amd64
BOARD ?= rpi4
# A Debian version starts with a digit. Before the first tag, the commit count keeps them in order.
PACKAGE_VERSION ?= $(shell tag=$$(git describe --tags --match 'v[0-9]*' 2>/dev/null) && echo "$${tag\#v}" | tr - + || echo "0~git$$(git rev-list --count HEAD 2>/dev/null || echo 0)")

# ARMv6 code runs on every armhf board.
go_for_arm64 := GOARCH=arm64
go_for_armhf := GOARCH=arm GOARM=6
go_for_amd64 := GOARCH=amd64

.PHONY: dist image guest-tools test-board test-package test-image FORCE

binaries-%: FORCE
	CGO_ENABLED=0 GOOS=linux $(go_for_$*) go build -trimpath -buildvcs=false \
		-ldflags '-s -w -X aegis/gate/parts.version=$(VERSION)' -o dist/$*/ ./cmd/aegisd ./cmd/aegis

package-%: binaries-%
	@.ci/need dpkg-deb:dpkg
	boards/dist.sh $* '$(PACKAGE_VERSION)'

dist: $(ARCHES:%=package-%)
	cd dist && sha256sum aegis_$(PACKAGE_VERSION)_* >SHA256SUMS

guest-tools:
	@.ci/need qemu-system-aarch64:qemu-system-arm swtpm:swtpm mosquitto:mosquitto cpio:cpio debugfs:e2fsprogs \
		/usr/share/keyrings/debian-archive-keyring.gpg:debian-archive-keyring

arm64_package = $(CURDIR)/dist/aegis_$(PACKAGE_VERSION)_arm64.deb
# test-package installs this one first. Name the last release's to test a real upgrade.
UPGRADE_FROM ?= $(arm64_package)
image_file = $(CURDIR)/dist/aegis-$(BOARD).img

image: guest-tools package-arm64
	@.ci/need debootstrap:debootstrap fakeroot:fakeroot mcopy:mtools mkfs.vfat:dosfstools sfdisk:fdisk
	boards/image/build.sh '$(BOARD)' '$(arm64_package)' '$(image_file)'

guest_part = $$(bash -c '. boards/guest/guest.sh && $(1)')
guest_test = PATH="$$PATH:/usr/sbin:/sbin" AEGIS_DIST='$(CURDIR)/dist' AEGIS_KERNEL=$(call guest_part,kernel) \
	go test -tags board -count=1 -timeout 40m -v ./test/board -run

test-board: guest-tools binaries-arm64 binaries-armhf
	$(guest_test) '^TestBoard'

test-package: guest-tools package-arm64
	@.ci/need debootstrap:debootstrap fakeroot:fakeroot
	AEGIS_DEBIAN=$(call guest_part,debian) AEGIS_PACKAGE='$(arm64_package)' AEGIS_EARLIER_PACKAGE='$(abspath $(UPGRADE_FROM))' \
		$(guest_test) '^TestPackage'

test-image: image
	@.ci/need fdtput:device-tree-compiler
	AEGIS_IMAGE='$(image_file)' $(guest_test) '^TestImage'
