# The examples' tools.
.PHONY: python-tools lint-python
DEBIAN_PYTHON := /usr/lib/python3/dist-packages

test-tools: python-tools
python-tools:
	@.ci/need /usr/bin/python3:python3 $(DEBIAN_PYTHON)/paho:python3-paho-mqtt \
		$(DEBIAN_PYTHON)/jwt:python3-jwt $(DEBIAN_PYTHON)/cryptography:python3-cryptography

lint: lint-python
lint-python: python-tools
	@.ci/need $(DEBIAN_PYTHON)/flake8:flake8 $(DEBIAN_PYTHON)/mypy:mypy $(DEBIAN_PYTHON)/paho-stubs:python3-typeshed
	/usr/bin/python3 -m flake8 --max-line-length 100 examples/*.py
	/usr/bin/python3 -m mypy --strict --cache-dir .cache/mypy examples/*.py
