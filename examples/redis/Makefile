# Builds redis.so against an installed credturn. It links against nothing of credturn's own:
# the executable supplies the ct_ functions when it loads the plugin.
PKG_CONFIG ?= pkg-config
CFLAGS ?= -O2 -g -Wall -Wextra

redis.so: plugin.c recognise.c client.c recognise.h client.h
	$(CC) -std=c11 -D_GNU_SOURCE -shared -fPIC -fvisibility=hidden $(CFLAGS) \
		$$($(PKG_CONFIG) --cflags credturn hiredis libcrypto) -o $@ $(filter %.c,$^) \
		$(LDFLAGS) $$($(PKG_CONFIG) --libs hiredis libcrypto jansson)
	chmod go-w $@

.PHONY: clean
clean:
	rm -f redis.so
