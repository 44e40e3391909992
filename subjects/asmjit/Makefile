# Builds the adapter in the current folder. `run` does that in a copy of this one.

PACKAGE_VERSION ?= built by hand
CXXFLAGS ?= -O1 -Wall -Wextra
LDLIBS ?= -lasmjit -lpthread -lrt
override CPPFLAGS += -DASMJIT_STATIC '-DPACKAGE_VERSION="$(PACKAGE_VERSION)"'
override CXXFLAGS += -std=c++17

objects := $(patsubst %.cpp,%.o,$(wildcard *.cpp))

adapter: $(objects)
	$(CXX) $(LDFLAGS) -o $@ $^ $(LDLIBS)

$(objects): $(wildcard *.h)
