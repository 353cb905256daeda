// Reads the bytes and varints of base64 text, as src/stats/report/json.c packs them.
"use strict";

const unzigzag = (code) => (code % 2 ? -(code + 1) / 2 : code / 2);

class Unpacker {
    constructor(text) {
        this.bytes = atob(text);
        this.at = 0;
    }

    get more() {
        return this.at < this.bytes.length;
    }

    byte() {
        return this.bytes.charCodeAt(this.at++);
    }

    number() {
        for (let value = 0, scale = 1; ; scale *= 128) {
            const byte = this.byte();
            value += (byte & 127) * scale;
            if (!(byte & 128))
                return value;
        }
    }

    signed() {
        return unzigzag(this.number());
    }
}
